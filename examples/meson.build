quickstart_exe = executable('quickstart', 'quickstart.cpp', dependencies: logitkit_dep, link_language: 'cpp')

json_dep = dependency('nlohmann_json', required: examples_option, include_type: 'system')
sample_exe = disabler()
if cli11_dep.found() and json_dep.found()
  sample_exe = executable(
    'sample',
    'sample_npy/draw.cpp',
    'sample_npy/logits_file.cpp',
    'sample_npy/main.cpp',
    'sample_npy/npy.cpp',
    'sample_npy/options.cpp',
    'sample_npy/report.cpp',
    dependencies: [logitkit_dep, cli11_dep, json_dep],
    link_language: 'cpp',
  )
endif
