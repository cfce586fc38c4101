#pragma once

#include <logitkit/logitkit.cuh>

#include "builds/builds.hpp"

namespace logitkit::test {

template <logit_type T, class Policy = default_policy<T>, class Functor = identity>
result launch(const call& args, Functor functor = {}) {
  return call_library<T>(args, custom_kernel<Policy, Functor>{functor, args.options});
}

}  // namespace logitkit::test
