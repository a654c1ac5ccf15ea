defaults:
  - points_schema
