#pragma once

namespace logitkit::test {

/// A C struct at its defaults.
template <class Struct>
Struct sized() {
  Struct zeroed{};
  zeroed.size = sizeof zeroed;
  return zeroed;
}

}  // namespace logitkit::test
