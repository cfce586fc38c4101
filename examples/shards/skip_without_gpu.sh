#!/bin/sh
# Runs a program as a Meson test, which skips if the program finds no GPU and none is required.
output=$("$@" 2>&1)
status=$?
printf '%s\n' "$output"
case "$output" in
  "needs a GPU"*) [ "$LOGITKIT_REQUIRE_GPU" = 1 ] || status=77 ;;
esac
exit $status
