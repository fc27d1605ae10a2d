# Both hooks run the provenn of the project's own environment, because a check imports the project's code.
- id: provenn
  name: provenn
  description: Check the contracts in the changed Python files.
  entry: provenn prove --format concise --filter-files
  language: system
  types: [python]
  files: \.py$
  require_serial: true
- id: provenn-project
  name: provenn (project)
  description: Check every contract of the project, including those that depend on a changed file.
  entry: provenn prove --format concise
  args: [.]
  language: system
  types_or: [python, toml]
  pass_filenames: false
