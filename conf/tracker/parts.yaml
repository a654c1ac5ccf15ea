defaults:
  - parts_schema
