# These hooks run the krm-expand that is on PATH, since compiling it would take minutes. Each needs `args`, because it
# judges whole folders and not the files that have changed. They always run, since deleting a file can break a build too.
- id: krm-expand-check
  name: krm-expand check
  description: Validates definitions, parents and children. Give paths, or --cluster and a folder, as args.
  entry: krm-expand check
  language: system
  pass_filenames: false
  always_run: true
- id: krm-expand-test
  name: krm-expand test
  description: Runs the cases of a package. Give its folder as args.
  entry: krm-expand test
  language: system
  pass_filenames: false
  always_run: true
