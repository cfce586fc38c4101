/* Seed, sample, read back. */
#include <cuda_runtime_api.h>
#include <logitkit/logitkit.h>

#include <stdio.h>
#include <stdlib.h>

enum { rows = 2, vocab = 4 };

static void check(logitkit_result result) {
  if (result.code == LOGITKIT_OK) return;
  fputs(result.message, stderr);
  fputs("\n", stderr);
  exit(EXIT_FAILURE);
}

static void check_cuda(cudaError_t code) { check((logitkit_result){code, cudaGetErrorString(code)}); }

static void* allocate(size_t bytes) {
  void* memory = NULL;
  check_cuda(cudaMalloc(&memory, bytes));
  return memory;
}

int main(void) {
  const float values[rows][vocab] = {{1, 4, 3, 0}, {9, 2, 2, 8}};
  int32_t tokens[rows];
  uint8_t status[rows];
  float* d_logits = allocate(sizeof values);
  logitkit_random_state* d_states = allocate(rows * sizeof *d_states);
  int32_t* d_tokens = allocate(sizeof tokens);
  uint8_t* d_status = allocate(sizeof status);
  cudaStream_t stream = NULL;
  check_cuda(cudaMemcpy(d_logits, values, sizeof values, cudaMemcpyHostToDevice));

  const logitkit_slots all = {.size = sizeof all, .count = rows};
  const logitkit_seeds seeds = {.size = sizeof seeds, .seed = 42};
  check(logitkit_seed(d_states, &all, &seeds, stream));

  const logitkit_logits logits = {
      .size = sizeof logits, .data = d_logits, .dtype = LOGITKIT_F32, .rows = rows, .vocab = vocab};
  const logitkit_params params = {.size = sizeof params,
                                  .temperature = LOGITKIT_VALUE(0.8F),
                                  .top_k = LOGITKIT_VALUE(2),
                                  .top_p = LOGITKIT_VALUE(0.9F)};
  const logitkit_random random = {.size = sizeof random, .states = d_states};
  const logitkit_outputs outputs = {.size = sizeof outputs, .tokens = d_tokens, .status = d_status};
  check(logitkit_sample(&logits, &params, &random, &outputs, stream));

  check_cuda(cudaMemcpy(tokens, d_tokens, sizeof tokens, cudaMemcpyDeviceToHost));
  check_cuda(cudaMemcpy(status, d_status, sizeof status, cudaMemcpyDeviceToHost));
  for (int row = 0; row < rows; ++row) {
    if (status[row] != LOGITKIT_ROW_OK) return EXIT_FAILURE;
    printf("%d\n", tokens[row]);
  }
  return EXIT_SUCCESS;
}
