defaults:
  - points_schema

method: thesis
