# Labelled clips with exact points, drawn once into the cache.
defaults:
  - synthetic_schema
