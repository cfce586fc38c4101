#include <logitkit/detail/checks.hpp>
#include <logitkit/detail/nvtx_range.hpp>
#include <logitkit/sampler.hpp>

#include <algorithm>
#include <atomic>
#include <limits>
#include <random>
#include <string>
#include <utility>

#include "errors.hpp"
#include "sampler_parts.hpp"

namespace logitkit {

using namespace detail::serving;

namespace {

// Counted across samplers, so that one refuses another's ids.
std::uint64_t next_serial() {
  static std::atomic<std::uint64_t> last{0};
  return ++last;
}

std::uint64_t fresh_seed() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

// A replay would read staging memory that has since been reused, and the host's records would not follow it.
void refuse_capture(cudaStream_t stream) {
  if (is_capturing(stream))
    fail<std::logic_error>("only steps may be called while the stream is being captured");
}

void check_options(const sampler_options& options) {
  const request_capacity& room = options.capacity;
  const std::int32_t least_room = std::min({room.sparse_bias, room.allowed, room.banned,
                                            room.banned_sequences, room.end_ids, room.stop_sequences});
  const std::int64_t width = options.beams.max_width;
  throw_if_failed(detail::first_failure({
      {options.slots >= 1, "options.slots must be at least 1"},
      {options.vocab >= 1 && options.vocab <= max_vocab, "options.vocab must be from 1 to 2^22"},
      {options.max_length >= 1 && options.max_length <= max_sequence_length,
       "options.max_length must be from 1 to 2^24"},
      {least_room >= 0, "options.capacity must not be negative"},
      {options.logprobs_of <= stage::final, "options.logprobs_of is not a stage"},
      {options.dependent <= dependent_launch::on, "options.dependent is not a dependent_launch"},
      {options.max_drafts >= 0 && options.max_drafts <= options.max_length,
       "options.max_drafts must be from 0 to options.max_length"},
      {width >= 0 && width <= max_beam_width, "options.beams.max_width must be from 0 to 512"},
      {options.beams.max_new_tokens >= 1, "options.beams.max_new_tokens must be at least 1"},
      {options.slots * (options.max_drafts + std::int64_t{1}) <= max_rows &&
           options.slots * width <= max_rows / 2,
       "options.slots has too many rows with options.max_drafts or options.beams.max_width"},
      {width == 0 || detail::beam_candidates(width, room.end_ids, room.stop_sequences) <= max_top_n,
       "options.beams.max_width, options.capacity.end_ids and half of its stop_sequences may come to 2048"},
  }));
}

}  // namespace

sampler::parts::parts(const sampler_options& asked, cudaStream_t stream)
    : options(asked), memory(stream), unseeded{.seed = asked.seed ? *asked.seed : fresh_seed(), .stream = 1} {
  const std::int64_t slots = options.slots;
  workspace.bytes = workspace_bytes(slots * (options.max_drafts + 1), options.vocab);
  if (options.max_drafts > 0) drafts.emplace(memory, options, sequences, rows);
  if (options.beams.max_width > 0) {
    sampling_params params = parameters.arrays();
    params.batch = beams.emplace(memory, options, sequences).layout();
    workspace.bytes = std::max(workspace.bytes,
                               beam_workspace_bytes(slots * options.beams.max_width, options.vocab, params));
  }
  workspace.data = memory.on_device<std::byte>(static_cast<std::int64_t>(workspace.bytes));
  memory.wait();
}

draft_store& sampler::parts::require_drafts() {
  if (!drafts) fail<std::logic_error>("speculation needs options.max_drafts");
  return *drafts;
}

beam_store& sampler::parts::require_beams() {
  if (!beams) fail<std::logic_error>("beam search needs options.beams.max_width");
  return *beams;
}

bool sampler::parts::contains(request_id id) const {
  return id.slot >= 0 && id.slot < options.slots && id.serial != 0 && occupants[id.slot].serial == id.serial;
}

const occupant& sampler::parts::occupant_of(request_id id) const {
  require_argument(contains(id), "the id names no request of this sampler: was it removed or evicted?");
  return occupants[id.slot];
}

row_table& sampler::parts::rows_of(const occupant& request) {
  return request.searches() ? require_beams().rows() : rows;
}

request_id sampler::parts::admit(std::span<const std::int32_t> prompt, const request_params& params,
                                 const request_output& so_far, const random_state& random) {
  refuse_capture(memory.stream());
  check_request(prompt, so_far.tokens, params, options);
  const auto vacant = std::ranges::find(occupants, 0U, &occupant::serial);
  if (vacant == occupants.end())
    fail<std::length_error>("all " + std::to_string(options.slots) + " slots are taken");
  const auto slot = static_cast<std::int32_t>(vacant - occupants.begin());
  occupant admitted{next_serial(), params, static_cast<std::int32_t>(so_far.tokens.size())};

  parameters.write(slot, params);
  if (admitted.searches()) require_beams().start(slot, params.beams);
  rows_of(admitted).open(slot, admitted.generated);
  sequences.write(slot, prompt, so_far, params.penalties, random);
  *vacant = std::move(admitted);
  ++size;
  return {slot, vacant->serial};
}

std::optional<step_result> sampler::parts::take_news(std::int32_t slot) {
  occupant& told = occupants[slot];
  if (told.serial == 0 || told.finished) return {};
  const slot_report& now = rows_of(told).report(slot);
  const std::int32_t generated = told.searches() ? require_beams().generated(slot) : now.generated;
  const std::int32_t added = generated - std::exchange(told.generated, generated);
  told.finished = now.finish != finish_reason::none;
  if (added == 0 && !told.finished) return {};

  step_result news{.id = {slot, told.serial},
                   .logprob = std::numeric_limits<float>::quiet_NaN(),
                   .status = now.status,
                   .finish = now.finish};
  if (told.searches()) {
    if (!told.finished) news.beams = require_beams().running(slot);
  } else if (added > 0) {
    news.new_tokens = added;
    news.token = now.last_token;
    news.logprob = now.last_logprob;
    if (drafts) drafts->list_new_tokens(news);
  }
  return news;
}

sampler::sampler(const sampler_options& options, cudaStream_t stream) {
  check_options(options);
  refuse_capture(stream);
  parts_ = std::make_unique<parts>(options, stream);
}

sampler::sampler(sampler&&) noexcept = default;
sampler& sampler::operator=(sampler&&) noexcept = default;
sampler::~sampler() = default;

request_id sampler::add(std::span<const std::int32_t> prompt, const request_params& params) {
  const detail::nvtx_range range("logitkit::sampler::add");
  if (params.seed) return parts_->admit(prompt, params, {}, {.seed = *params.seed});
  random_state& unseeded = parts_->unseeded;
  const request_id id = parts_->admit(prompt, params, {}, unseeded);
  if (++unseeded.stream == 0) unseeded = {.seed = unseeded.seed + 1, .stream = 1};
  return id;
}

void sampler::remove(request_id id) {
  const detail::nvtx_range range("logitkit::sampler::remove");
  refuse_capture(stream());
  parts_->rows_of(parts_->occupant_of(id)).close(id.slot);
  parts_->memory.flush();
  parts_->occupants[id.slot] = {};
  --parts_->size;
}

evicted_request sampler::evict(request_id id) {
  const detail::nvtx_range range("logitkit::sampler::evict");
  require_argument(!parts_->occupant_of(id).searches(),
                   "a beam request cannot be evicted: hold it back with schedule, or remove it");
  evicted_request evicted{.output = output(id)};
  evicted.prompt = parts_->sequences.prompt(id.slot);
  evicted.params = parts_->occupants[id.slot].params;
  evicted.random = parts_->sequences.random(id.slot);
  remove(id);
  return evicted;
}

request_id sampler::resume(const evicted_request& request) {
  const detail::nvtx_range range("logitkit::sampler::resume");
  require_argument(request.output.finish == finish_reason::none, "request.output has already finished");
  require_argument(request.output.logprobs.size() == request.output.tokens.size(),
                   "request.output needs a log-prob for each token");
  require_argument(request.params.beams.width == 0, "a beam request cannot be resumed: add it");
  return parts_->admit(request.prompt, request.params, request.output, request.random);
}

void sampler::schedule(std::span<const request_id> rows) {
  const detail::nvtx_range range("logitkit::sampler::schedule");
  refuse_capture(stream());
  std::vector<std::int32_t> sampled;
  std::vector<std::int32_t> searches;
  std::vector<bool> has_row(parts_->occupants.size());
  for (const request_id id : rows) {
    (parts_->occupant_of(id).searches() ? searches : sampled).push_back(id.slot);
    require_argument(!has_row[id.slot], "rows has a request twice");
    has_row[id.slot] = true;
  }
  parts_->rows.assign(sampled);
  if (std::optional<beam_store>& beams = parts_->beams) {
    beams->enqueue_reports();
    beams->rows().assign(searches);
  }
  parts_->memory.flush();
}

std::vector<step_result> sampler::results() {
  const detail::nvtx_range range("logitkit::sampler::results");
  refuse_capture(stream());
  parts_->rows.enqueue_reports();
  if (const std::optional<draft_store>& drafts = parts_->drafts) drafts->enqueue_reports();
  if (std::optional<beam_store>& beams = parts_->beams) {
    beams->enqueue_reports();
    beams->rows().enqueue_reports();
  }
  parts_->memory.wait();
  std::vector<step_result> news;
  news.reserve(parts_->size);
  for (std::int32_t slot = 0; slot < parts_->options.slots; ++slot) {
    if (std::optional<step_result> own = parts_->take_news(slot)) news.push_back(std::move(*own));
  }
  return news;
}

request_output sampler::output(request_id id) const {
  const detail::nvtx_range range("logitkit::sampler::output");
  refuse_capture(stream());
  require_argument(!parts_->occupant_of(id).searches(), "a beam request has no single output: call best");
  return parts_->sequences.output(id.slot);
}

std::vector<beam_sequence> sampler::best(request_id id, std::int32_t n) const {
  const detail::nvtx_range range("logitkit::sampler::best");
  refuse_capture(stream());
  const occupant& request = parts_->occupant_of(id);
  require_argument(request.searches(), "a sampled request has no beams: call output");
  require_argument(n >= 1 && n <= request.params.beams.width, "n must be from 1 to the request's width");
  return parts_->require_beams().best(id.slot, n);
}

bool sampler::contains(request_id id) const { return parts_->contains(id); }
std::int32_t sampler::size() const { return parts_->size; }
bool sampler::has_room() const { return parts_->size < parts_->options.slots; }
cudaStream_t sampler::stream() const { return parts_->memory.stream(); }

}  // namespace logitkit
