shard_tests_exe = executable(
  'shard_tests',
  'errors_test.cpp',
  'exchange_test.cpp',
  'faults_test.cpp',
  'generate_shards.cpp',
  'graph_test.cpp',
  'phases.cpp',
  'property_test.cpp',
  'rank_arrays.cpp',
  'routes_test.cpp',
  'shard_trial.cpp',
  'sharded_call.cpp',
  nccl_dep.found() ? ['nccl_test.cpp'] : [],
  dependencies: [support_dep, nccl_dep],
)

test('shards', shard_tests_exe, protocol: 'tap', args: ['-r', 'tap', '--allow-running-no-tests'], timeout: 600)
