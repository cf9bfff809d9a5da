#include "viewer/model/session.hpp"

#include "viewer/model/sheets.hpp"
#include "viewer/model/text.hpp"

namespace prof::viewer {
namespace {

constexpr std::chrono::milliseconds kGrowthInterval(500);
constexpr std::size_t kMostInAList = 500;

std::filesystem::file_time_type time_of_last_write(const std::filesystem::path& path) {
  std::error_code gone;
  return std::filesystem::last_write_time(path, gone);
}

std::optional<SpanRecord> find_in(const Trace& trace, const Search& search, Find which,
                                  SearchPosition from, const Progress& progress) {
  if (which == Find::Longest) return find_longest(trace, search, progress);
  const auto find = which == Find::Next ? find_next : find_previous;
  if (std::optional<SpanRecord> found = find(trace, search, from, progress)) return found;
  return find(trace, search, {which == Find::Next ? -1 : INT64_MAX}, progress);
}

}  // namespace

Session::Session()
    : opening_(workers_, "Opening", report_failure()),
      growing_(workers_, "Following",
               [this](const QString& cause) {
                 if (cause.isEmpty()) growth_timer_.stop();
                 noticed(cause.isEmpty() ? "No longer following; Ctrl+R reloads" : cause);
               }),
      selecting_(workers_, "Searching", report_failure()),
      reading_blocks_(workers_, "Reading the blocks", report_failure(), Job::kLargeQueue) {
  growth_timer_.setInterval(kGrowthInterval);
  growth_timer_.callOnTimeout([this] { look_for_growth(); });
}

std::function<void(const QString&)> Session::report_failure() {
  return [this](const QString& cause) { cause.isEmpty() ? noticed("Cancelled") : failed(cause); };
}

void Session::open(const std::filesystem::path& path) {
  opening_.start(
      [path](std::size_t, const Progress& progress) { return read_document(path, progress); },
      [this, written_at = time_of_last_write(path)](DocumentPtr document) {
        growing_.drop();
        document_ = std::move(document);
        written_at_ = written_at;
        viewport_.set_extent(document_->extent);
        viewport_.show_all();
        range_.reset();
        cursor_.reset();
        failure_.reset();
        clear_selection();
        opened();
        view_changed();
        if (follows_ && !document_->is_complete) growth_timer_.start();
      });
}

// The collector writes the main file after each commit.
void Session::look_for_growth() {
  if (document_->is_complete) return growth_timer_.stop();
  const auto written_at = time_of_last_write(document_->path);
  if (growing_.is_running() || opening_.is_running() || written_at_ == written_at) return;
  growing_.start(
      [path = document_->path](std::size_t, const Progress& progress) {
        return read_document(path, progress);
      },
      [this, written_at](DocumentPtr document) {
        if (opening_.is_running()) return;
        written_at_ = written_at;
        // Another recording has taken its name.
        if (document->identity != document_->identity) return open(document->path);
        document_ = std::move(document);
        viewport_.set_extent(document_->extent);
        updated();
        view_changed();
      });
}

void Session::set_gutter(int pixels) {
  gutter_ = std::clamp(pixels, 120, 800);
  view_changed();
}

void Session::set_range(std::optional<TimeRange> range) {
  if (range) {
    range->start_ns = std::max(range->start_ns, document_->extent.start_ns);
    range->end_ns = std::min(range->end_ns, document_->extent.end_ns + 1);
    if (range->start_ns >= range->end_ns) range.reset();
  }
  if (std::exchange(range_, range) != range) range_changed();
}

void Session::set_cursor(const Cursor& cursor) {
  Cursor inside = cursor;
  inside.time_ns = std::clamp(cursor.time_ns, document_->extent.start_ns, document_->extent.end_ns);
  if (std::exchange(cursor_, inside) == inside) return;
  failure_.reset();
  cursor_changed();
}

void Session::go_to(const Cursor& cursor) {
  set_cursor(cursor);
  change_view([&](Viewport& view) { view.reveal({cursor.time_ns, cursor.time_ns}); });
}

void Session::set_selection(Selection selection) {
  selection_ = std::move(selection);
  selection_changed();
}

void Session::clear_selection() {
  selecting_.drop();
  reading_blocks_.drop();
  set_selection({});
}

void Session::show_span(const SpanDetails& details, bool reveal) {
  const SpanRecord& span = details.span;
  set_selection({.sheet = span_sheet(*document_, details), .span = details});
  if (!reveal) return;
  change_view([&](Viewport& view) { view.reveal({span.start_ns, span.end_ns}); });
  revealed(span);
}

void Session::select(SpanId span, bool reveal) {
  reading_blocks_.drop();
  selecting_.start(
      document_,
      [=](const Trace& trace, const Progress& progress) {
        return span_details(trace, span, kMostInAList, progress);
      },
      [=, this](const std::optional<SpanDetails>& details) {
        details ? show_span(*details, reveal) : noticed("There is no such span");
      });
}

void Session::select_sample(TrackId track, TimeRange range) {
  reading_blocks_.drop();
  selecting_.start(
      document_,
      [=](const Trace& trace, const Progress&) { return find_sample(trace, track, range); },
      [=, this](const std::optional<Sample>& sample) {
        set_selection({.sheet = sample ? sample_sheet(*document_, track, *sample) : Sheet()});
      });
}

void Session::set_search(const std::string& text) {
  search_.text = text;
  search_changed();
}

void Session::find(const Search& search, Find which) {
  if (!document_) return;
  const TimeRange visible = viewport_.visible();
  SearchPosition from{which == Find::Next ? visible.start_ns : visible.end_ns};
  if (const std::optional<SpanDetails>& selected = selection_.span;
      selected && visible.overlaps(selected->span.start_ns, selected->span.end_ns)) {
    from = {selected->span.start_ns, selected->span.id};
  }
  reading_blocks_.drop();
  selecting_.start(
      document_,
      [=, window = window()](const Trace& trace, const Progress& progress) {
        const auto found = find_in(trace.window(window), search, which, from, progress);
        return found ? span_details(trace, found->id, kMostInAList, progress) : std::nullopt;
      },
      [this](const std::optional<SpanDetails>& details) {
        if (details) return show_span(*details, true);
        noticed(range_ ? "Nothing matches in the selected range" : "Nothing matches");
      });
}

void Session::show_block(const BlockLink& link) {
  reading_blocks_.start(
      document_,
      [link, allocator = *document_->find(link.allocator)](const Trace& trace,
                                                           const Progress& progress) {
        Selection selection{
            .block = memory_block(trace, link.allocator, link.sequence, link.address, progress),
            .allocator = link.allocator};
        if (selection.block) selection.sheet = block_sheet(trace, allocator, *selection.block);
        return selection;
      },
      [link, this](Selection selection) {
        // A link from a span leads to a block that may not be there at the cursor.
        if (const std::optional<BlockLife>& life = selection.block;
            life && (!cursor_ || cursor_->time_ns < life->block.alloc_ns ||
                     cursor_->time_ns > life->free_ns.value_or(INT64_MAX))) {
          set_cursor({life->block.alloc_ns, link.allocator, link.sequence});
        }
        if (!selection.block) noticed("Nothing is allocated there");
        set_selection(std::move(selection));
      });
  memory_wanted(link.allocator);
}

void Session::show_failure(const FailureLink& link) {
  reading_blocks_.start(
      document_,
      [link](const Trace& trace, const Progress& progress) {
        const Trace until = trace.window({.end_ns = link.time_ns + 1});
        return memory_failures(until, link.allocator, 1, progress).failures;
      },
      [link, this](const std::vector<MemoryFailure>& failures) {
        if (failures.empty()) return;
        const MemoryFailure& report = failures.front();
        go_to({report.time_ns, link.allocator, report.sequence});
        failure_ = {link.allocator, report};
        set_selection({.sheet = failure_sheet(*document_->find(link.allocator), report)});
        cursor_changed();
      });
  memory_wanted(link.allocator);
}

// The kernel stays selected.
void Session::show_artifact(const ArtifactLink& link) {
  selecting_.start(
      document_,
      [link, kernel = selection_.span](const Trace& trace, const Progress&) {
        const std::string content =
            link.artifact.is_text() ? read_artifact(trace, link.artifact.id) : "";
        return Selection{.sheet = artifact_sheet(link, content, kernel ? &kernel->span : nullptr),
                         .span = kernel};
      },
      [this](Selection selection) { set_selection(std::move(selection)); });
}

void Session::follow(const Link& link) {
  selecting_.drop();
  if (const auto* span = std::get_if<SpanId>(&link)) select(*span, true);
  if (const auto* time = std::get_if<TimeLink>(&link)) {
    const auto marks =
        std::ranges::equal_range(document_->marks, time->time_ns, {}, &Mark::time_ns);
    const auto failure = std::ranges::find(marks, Mark::Type::Failure, &Mark::type);
    failure != marks.end() ? show_failure({failure->allocator, failure->time_ns})
                           : go_to({time->time_ns});
  }
  if (const auto* block = std::get_if<BlockLink>(&link)) show_block(*block);
  if (const auto* failure = std::get_if<FailureLink>(&link)) show_failure(*failure);
  if (const auto* artifact = std::get_if<ArtifactLink>(&link)) show_artifact(*artifact);
}

}  // namespace prof::viewer
