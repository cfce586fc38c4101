quickstart_exe = executable('quickstart', 'quickstart.cpp', dependencies: logitkit_dep, link_language: 'cpp')
score_exe = executable('score', 'score.cpp', dependencies: logitkit_dep, link_language: 'cpp')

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
    'sample_npy/timing.cpp',
    # Linking the library itself would wait for the kernels of dtypes that no .npy file has.
    objects: logitkit_lib.extract_objects(logitkit_sources, kernel_source['f16'], kernel_source['f32']),
    dependencies: [logitkit_headers_dep, cli11_dep, json_dep],
    link_language: 'cpp',
  )
endif
