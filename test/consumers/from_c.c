/* Prints "bf16" if the shared library has it, which needs no GPU. */
#include <logitkit/logitkit.h>

#include <stdio.h>

int main(void) {
  if (logitkit_has_dtype(LOGITKIT_BF16)) puts("bf16");
  return 0;
}
