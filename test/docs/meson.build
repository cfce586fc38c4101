# Compiles the C++ and C snippets of every page. Pages are found at every configure, which `./dev test` always does.
#
# A snippet that starts with a type or a template is at global scope, as is a whole program. Any other is the body
# of a function in manual::page. The names that it takes for granted come from the page's prelude in this folder:
# <page>.hpp, <page>.cuh for nvcc, or else context.hpp. With <page>.h the snippets are C, and make up one function.
pages = run_command(
  python,
  '-c', 'import glob, os, sys; os.chdir(sys.argv[1]); print("README.md", *sorted(glob.glob("docs/*.md")))',
  meson.project_source_root(),
  check: true,
).stdout().split()

snippet_sources = []
foreach page : pages
  path = meson.project_source_root() / page
  if '#include <logitkit/nccl.hpp>' in fs.read(path) and not nccl_dep.found()
    summary(page, 'its snippets', section: 'Left out for want of NCCL')
    continue
  endif
  name = fs.stem(page).to_lower().underscorify()
  prelude = 'context.hpp'
  foreach suffix : source_suffixes.keys()
    prelude = fs.is_file(f'@name@.@suffix@') ? f'@name@.@suffix@' : prelude
  endforeach
  snippet_sources += custom_target(
    input: ['snippets.py', path, prelude],
    output: name + '.' + source_suffixes[prelude.split('.')[-1]][0],
    command: [python, '@INPUT@', '@OUTPUT@'],
  )
endforeach

# A snippet may declare what it never uses, but it may not drop a result.
snippet_warnings = ['-Wno-shadow', '-Wno-unused', '-Wno-unused-parameter', '-Werror=unused-result']
snippets_lib = static_library(
  'snippets',
  snippet_sources,
  c_args: ['-Wpedantic', snippet_warnings],
  cpp_args: snippet_warnings,
  cuda_args: ['-arch=sm_90', '-Xcompiler=' + ','.join(snippet_warnings)],
  include_directories: '../../examples',
  dependencies: [logitkit_headers_dep, nccl_dep, catch2_dep.partial_dependency(compile_args: true, includes: true)],
  override_options: ['c_std=c99', 'optimization=0'],
)

if has_pytest
  test(
    'docs',
    python,
    args: pytest_args + meson.current_source_dir(),
    env: {'LOGITKIT_PAGES': ' '.join(pages)},
    depends: snippets_lib,
    suite: 'pytest',
    timeout: 600,
  )
endif
