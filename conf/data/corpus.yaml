# data.path: any input of `torchtrack run`.
defaults:
  - files_schema

labelled: false
