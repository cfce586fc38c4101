#pragma once

#include <logitkit/sample.cuh>

#include "builds/builds.hpp"

namespace logitkit::test {

template <logit_type T, class Policy = default_policy<T>, class Functor = identity>
result launch(const call& args, Functor functor = {}) {
  return sample_with<Policy>(args.logits<T>(), args.params, args.random, args.outputs, functor, args.options,
                             args.stream);
}

}  // namespace logitkit::test
