// TEST_ON_BOTH(name, tags) { ... } makes two test cases, tagged [cpu] and [gpu], from one body. In the body
// `where` is the backend.
#pragma once

#include <catch2/catch_test_macros.hpp>

#include "support/backend.hpp"

#define LOGITKIT_JOIN_EXPANDED(a, b) a##b
#define LOGITKIT_JOIN(a, b) LOGITKIT_JOIN_EXPANDED(a, b)

#define LOGITKIT_TEST_ON_BOTH(body, name, tags)                                                   \
  namespace {                                                                                     \
  struct body {                                                                                   \
    static void run(logitkit::test::backend where);                                               \
  };                                                                                              \
  }                                                                                               \
  TEST_CASE(name " (reference)", tags "[cpu]") { body::run(logitkit::test::backend::reference); } \
  TEST_CASE(name " (GPU)", tags "[gpu]") {                                                        \
    logitkit::test::require_gpu();                                                                \
    body::run(logitkit::test::backend::gpu);                                                      \
  }                                                                                               \
  void body::run(logitkit::test::backend where)

#define TEST_ON_BOTH(name, tags) LOGITKIT_TEST_ON_BOTH(LOGITKIT_JOIN(body_on_line_, __LINE__), name, tags)
