// Calls from many host threads at once. Run alone, this case also races for each kernel's first use.
#include <catch2/catch_test_macros.hpp>

#include <barrier>
#include <deque>
#include <memory>
#include <string>
#include <thread>

#include "support/describe.hpp"
#include "support/expect.hpp"
#include "support/generate.hpp"
#include "support/graph.hpp"

namespace logitkit::test {
namespace {

constexpr std::size_t thread_count = 8;
constexpr int rounds = 4;

struct job {
  query asked;
  bool is_filtered = true;
  bool has_processors = false;
};

// One for each kernel of a dtype, at least.
std::vector<job> job_for_each_kernel() {
  using enum field;
  return {{{}},
          {{.fields = {raw_logprob, entropy, top_ids, top_values}}},
          {{.fields = {raw_logprob}}, true, true},
          {everything_from(entry::sample)},
          {{.which = entry::score, .fields = {raw_logprob, rank}}, false},
          {everything_from(entry::top_k)},
          {{.which = entry::softmax, .fields = {values}}, false},
          {{.which = entry::log_softmax, .fields = {values, entropy}}}};
}

// A job on rows and buffers that are one thread's alone.
class staged_job {
 public:
  staged_job(const sampler& subject, const job& plan, const launch_options& launch, dice& random)
      : plan_(plan), batch_(subject, rows_for(subject.type, random), {.repeats = 2}) {
    plan_.asked.options = {.launch = launch, .as_values = true};
    requests_ = like_requests(batch_.rows(), {}, random.bits());
    for (std::size_t row = 0; plan.is_filtered && row < requests_.size(); ++row)
      requests_[row].params = every_mode()[row];
    if (plan.has_processors) banned_ = {inputs_.add("the banned", std::vector{0, 31, 32}), 3};
    start_over();
  }

  void start_over() {
    batch_.load(requests_);
    staged_ = std::make_unique<staged_query>(batch_, plan_.asked,
                                             target_lists{.tokens = std::vector(batch_.rows(), 1)});
  }

  [[nodiscard]] result enqueue(cudaStream_t stream) const {
    call args = staged_->arguments();
    args.params.masks.banned = banned_;
    args.stream = stream;
    return batch_.subject().launch(args);
  }

  /// Whether the calls so far gave the bits that as many give one after another. It makes those.
  [[nodiscard]] bool equals_serial_run() {
    const report got = staged_->collect();
    start_over();
    for (int round = 0; round < rounds; ++round) throw_if_failed(enqueue(nullptr), "a serial call");
    const report serial = staged_->collect();
    return got.status == std::vector(batch_.rows(), row_status::ok) && got.status == serial.status &&
           got.tokens == serial.tokens && got.states == serial.states && got.words == serial.words;
  }

  [[nodiscard]] std::string describe() const { return text(batch_.subject().name, ", ", plan_.asked); }

 private:
  static std::vector<logit_row> rows_for(const dtype& type, dice& random) {
    const std::int64_t vocab = random.log_between(500, 20'000);
    std::vector<logit_row> rows;
    for (const char* shape : {"peaked", "flat", "tied"})
      rows.push_back(make_row(shape, vocab, type, random).logits);
    return rows;
  }

  job plan_;
  staged_batch batch_;
  std::vector<request> requests_;
  input_arrays inputs_{backend::gpu, default_guard_bytes};
  token_lists banned_;
  std::unique_ptr<staged_query> staged_;
};

std::deque<staged_job> jobs_of(std::size_t thread) {
  constexpr backend gpu = backend::gpu;
  const std::vector<launch_options> launches = launch_shapes(gpu);
  dice random(thread);
  std::deque<staged_job> jobs;
  for (const sampler& subject :
       {sampler_for<__nv_bfloat16>(gpu), sampler_for<float>(gpu), sampler_for<__half>(gpu),
        sampler_for<__nv_fp8_e4m3>(gpu), sampler_for<__nv_fp8_e5m2>(gpu)}) {
    for (const job& plan : job_for_each_kernel()) {
      jobs.emplace_back(subject, plan, launches[(thread + jobs.size()) % launches.size()], random);
    }
  }
  return jobs;
}

// In the first round all threads reach each kernel together, in different launch shapes. After that each
// starts at a job of its own. Returns the errors.
std::string run_jobs(const std::deque<staged_job>& jobs, std::size_t thread, cudaStream_t stream,
                     std::barrier<>& together) {
  std::string errors;
  for (int round = 0; round < rounds; ++round) {
    for (std::size_t index = 0; index < jobs.size(); ++index) {
      if (round == 0) together.arrive_and_wait();
      const staged_job& each = jobs[(index + (5 * thread * round)) % jobs.size()];
      const result enqueued = each.enqueue(stream);
      if (!enqueued && errors.empty()) errors = text(each.describe(), ": ", enqueued.message(), '\n');
    }
  }
  return errors;
}

}  // namespace

TEST_CASE("Eight threads on their own streams get the bits of a serial run", "[threads][gpu]") {
  require_gpu();
  std::deque<std::deque<staged_job>> jobs;
  std::vector<owned<cudaStream_t>> streams;
  for (std::size_t thread = 0; thread < thread_count; ++thread) {
    jobs.push_back(jobs_of(thread));
    streams.push_back(make_stream());
  }
  wait_for(backend::gpu);

  std::vector<std::string> wrong(thread_count);
  std::barrier<> together(thread_count);
  std::vector<std::thread> threads(thread_count);
  for (std::size_t thread = 0; thread < thread_count; ++thread) {
    threads[thread] = std::thread(
        [&, thread] { wrong[thread] = run_jobs(jobs[thread], thread, streams[thread].get(), together); });
  }
  for (std::thread& each : threads) each.join();

  for (std::size_t thread = 0; thread < thread_count; ++thread) {
    for (staged_job& each : jobs[thread]) {
      if (wrong[thread].empty() && !each.equals_serial_run()) wrong[thread] = each.describe() + " differs";
    }
    INFO("thread " << thread << ": " << wrong[thread]);
    CHECK(wrong[thread].empty());
  }
}

}  // namespace logitkit::test
