// The benchmark's command line.
#include <CLI/CLI.hpp>
#include <logitkit/shards.hpp>

#include <cstdio>
#include <iostream>
#include <limits>

#include "shard_table.hpp"
#include "suite.hpp"
#include "sweep.hpp"
#include "table.hpp"

namespace logitkit::bench {
namespace {

constexpr std::int64_t max_row_offset = 255;

// Each flag sets its axis in `custom`, where the others have defaults, and in `only`, where they are empty.
struct grid_flags {
  CLI::App* group;
  grid custom{};
  grid only{{}, {}, {}, {}, {}, {}, {}, {}};

  template <class T>
  CLI::Option* add(const char* flag, std::vector<T> grid::* axis, const char* help = "") {
    const auto set = [this, axis](const std::vector<T>& values) { custom.*axis = only.*axis = values; };
    return group->add_option_function<std::vector<T>>(flag, set, help)
        ->delimiter(',')
        ->default_str(CLI::detail::join(custom.*axis));
  }
};

void print_device() {
  cudaDeviceProp device{};
  if (const cudaError_t error = cudaGetDeviceProperties(&device, 0); error != cudaSuccess) {
    throw std::runtime_error(std::string("needs a GPU: ") + cudaGetErrorString(error));
  }
  std::printf("%s\n", device.name);
}

int run_command(int argc, char** argv) {
  CLI::App app(
      "Times logitkit beside the memory floor. Any option of the grid replaces the standard suite, or with "
      "--sweep selects among its cases.");
  grid_flags axes{app.add_option_group("Grid")};
  axes.add("--job", &grid::jobs)->check(CLI::IsMember(jobs()));
  axes.add("--dtype", &grid::dtypes, "A last s stands for a scale")->check(CLI::IsMember(dtypes));
  axes.add("--vocab", &grid::vocabs)->check(CLI::Range(std::int64_t{1}, max_vocab));
  axes.add("--shape", &grid::shapes)->check(CLI::IsMember(shapes));
  axes.add("--batch", &grid::batches)->check(CLI::Range(std::int64_t{1}, max_rows));
  axes.add("--row-offset", &grid::row_offsets, "Elements from an aligned address to the first row")
      ->check(CLI::Range(std::int64_t{0}, max_row_offset));
  axes.add("--temperature", &grid::temperatures, "For the rows that are not greedy. 0 is each job's own")
      ->check(CLI::Range(0.0F, std::numeric_limits<float>::max()));
  std::vector<int> teams{0};
  CLI::Option* teams_flag =
      app.add_option("--blocks-per-row", teams,
                     "A column for each; the CSV has the first. 0 is the library's choice")
          ->delimiter(',')
          ->capture_default_str()
          ->check(CLI::Range(0, max_blocks_per_row));
  std::string logits_path = "test/data/gpt2_logits.npy";
  app.add_option("--logits", logits_path, "The .npy file of the shape real")->capture_default_str();
  bool sweeps = false;
  CLI::Option* sweep_flag =
      app.add_flag("--sweep", sweeps, "Rank every call on unusual inputs by its time over the floor");
  bool shards = false;
  CLI::Option* shards_flag =
      app.add_flag("--shards", shards, "Time sampling from vocabulary shards, with all ranks on one GPU")
          ->excludes(sweep_flag, teams_flag);
  std::vector<std::int32_t> rank_counts{2, 4, 8};
  app.add_option("--ranks", rank_counts, "How many shards")
      ->delimiter(',')
      ->capture_default_str()
      ->check(CLI::Range(1, max_shards))
      ->needs(shards_flag);
  std::string output;
  app.add_option("-o,--output", output, "The CSV file to write: benchmarks.csv, sweep.csv or shards.csv");
  CLI11_PARSE(app, argc, argv);

  print_device();
  recorded_logits recorded(logits_path);
  const auto custom_or = [&](const std::vector<grid>& standard) {
    return axes.group->count_all() > 0 ? std::vector{axes.custom} : standard;
  };
  bool passed = true;
  if (sweeps) {
    if (output.empty()) output = "sweep.csv";
    if (teams_flag->count() > 0) axes.only.teams = teams;
    passed = run_sweep(axes.only, recorded, output);
  } else if (shards) {
    if (output.empty()) output = "shards.csv";
    passed = run_shard_table(custom_or(standard_shard_suite()), rank_counts, recorded, output);
  } else {
    if (output.empty()) output = "benchmarks.csv";
    run_table(custom_or(standard_suite()), teams, recorded, output);
  }
  std::printf("Wrote %s\n", output.c_str());
  return passed ? 0 : 1;
}

}  // namespace
}  // namespace logitkit::bench

int main(int argc, char** argv) {
  try {
    return logitkit::bench::run_command(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "bench: " << error.what() << '\n';
    return 1;
  }
}
