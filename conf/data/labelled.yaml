# data.path: a CK+ root, a folder per class, or a manifest with labels.
defaults:
  - files_schema
