project('app', 'cpp', default_options: ['cpp_std=c++20'])

logitkit = dependency('logitkit', default_options: ['dtypes=bf16', 'gpu_targets=sm_90'])
executable('app', 'app.cpp', dependencies: logitkit, link_language: 'cpp')

diagnostics = dependency('logitkit-diagnostics', fallback: 'logitkit')
executable('diagnose', 'diagnose.cpp', dependencies: diagnostics, link_language: 'cpp')
