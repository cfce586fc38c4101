// The program of every consumer: it samples, and checks the tokens. Without a GPU it exits with 77.
#ifdef __CUDACC__
#include <logitkit/logitkit.cuh>
#else
#include <logitkit/sample.hpp>
#endif

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>

namespace {

#if defined(__CUDACC__) || defined(LOGITKIT_HAS_BF16)
constexpr bool has_bf16 = true;
#else
constexpr bool has_bf16 = false;
#endif

constexpr int rows = 4096;
constexpr int vocab = 1000;
constexpr int skipped = 77;

void require(bool holds, const std::string& failure) {
  if (!holds) throw std::runtime_error(failure);
}

void check(logitkit::result result) { require(result.ok(), result.message()); }

template <class T>
T* managed(int size) {
  void* memory = nullptr;
  check(logitkit::result::from_cuda(cudaMallocManaged(&memory, size * sizeof(T))));
  return static_cast<T*>(memory);
}

int favourite(int row) { return row % vocab; }
int runner_up(int row) { return (row * 3 + 1) % vocab; }

void check_a_refusal() {
  const logitkit::result result =
      logitkit::sample(logitkit::logits_view<__nv_bfloat16>{}, {}, {}, {}, nullptr);
  require(!result && std::string_view(result.message()).find("vocab") != std::string_view::npos,
          std::string("an empty vocabulary gave: ") + result.message());
}

void check_the_tokens() {
  auto* logits = managed<__nv_bfloat16>(rows * vocab);
  auto* states = managed<logitkit::random_state>(rows);
  auto* tokens = managed<std::int32_t>(rows);
  auto* status = managed<logitkit::row_status>(rows);
  std::fill_n(logits, rows * vocab, 0.0F);
  for (int row = 0; row < rows; ++row) {
    logits[row * vocab + favourite(row)] = 2.0F;
    logits[row * vocab + runner_up(row)] = 1.5F;
  }

  check(logitkit::seed(states, rows, logitkit::shared_seed{.seed = 42}, nullptr));
  check(logitkit::sample(logitkit::logits_view{logits, rows, vocab}, {.temperature = 0.5F, .top_k = 2},
                         {.states = states}, {.tokens = tokens, .status = status}, nullptr));
  check(logitkit::result::from_cuda(cudaDeviceSynchronize()));

  int favourites = 0;
  for (int row = 0; row < rows; ++row) {
    require(status[row] == logitkit::row_status::ok, to_string(status[row]));
    require(tokens[row] == favourite(row) || tokens[row] == runner_up(row),
            "row " + std::to_string(row) + " drew a token outside its top 2");
    favourites += tokens[row] == favourite(row) ? 1 : 0;
  }
  const double p = 1 / (1 + std::exp(-1.0));
  require(std::abs(favourites - rows * p) < 5 * std::sqrt(rows * p * (1 - p)),
          std::to_string(favourites) + " rows drew their favourite");
}

}  // namespace

int main() try {
  require(has_bf16, "the library does not say that it has bf16");
  check_a_refusal();
  if (int devices = 0; cudaGetDeviceCount(&devices) != cudaSuccess || devices == 0) {
    const char* required = std::getenv("LOGITKIT_REQUIRE_GPU");
    require(required == nullptr || std::string_view(required) != "1", "LOGITKIT_REQUIRE_GPU=1, and no GPU");
    std::cout << "skipped: needs a GPU\n";
    return skipped;
  }
  check_the_tokens();
  std::cout << "the tokens are right\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
