#include <fmt/format.h>

#include <QAbstractItemView>
#include <QComboBox>
#include <QPushButton>
#include <QSplitter>

#include "collector/base/units.hpp"
#include "viewer/model/text.hpp"
#include "viewer/paint/theme.hpp"
#include "viewer/panels/block_map.hpp"
#include "viewer/panels/memory_plot.hpp"
#include "viewer/panels/panels.hpp"

namespace prof::viewer {
namespace {

class MemoryPanel : public Panel {
 public:
  explicit MemoryPanel(Session& session)
      : Panel(session, "Reading memory"),
        plot_(new MemoryPlot(session)),
        mapping_(
            session.workers(), "Reading the blocks",
            [this](const QString& cause) {
              map_->show_picture({}, 0);
              set_note(cause.isEmpty() ? "Cancelled. F5 tries again." : cause);
            },
            Job::kLargeQueue) {
    arrange();
    connect(allocators_, &QComboBox::activated, this, [this](int index) {
      choose(this->session().document()->allocators[static_cast<std::size_t>(index)].info.id);
    });
    connect(to_peak_, &QPushButton::clicked, this, [this] {
      if (is_ready_) this->session().go_to(peak_);
    });
    connect(to_failure_, &QPushButton::clicked, this, [this] { go_to_next_failure(); });
    session.memory_wanted.connect(this, [this](AllocatorId allocator) { choose(allocator); });
    session.cursor_changed.connect(this, [this] { read_blocks(); });
    session.selection_changed.connect(this, [this] {
      const std::optional<BlockLife>& life = this->session().selection().block;
      map_->mark_selected(life ? &life->block : nullptr);
    });
    map_->chosen.connect(this, [this](std::uint64_t address) {
      this->session().follow(BlockLink{allocator_, map_->picture().blocks.sequence, address});
    });
  }

 private:
  struct Outlook {
    std::vector<std::string> owners;
    Cursor peak;
  };

  void arrange() {
    allocators_->setSizeAdjustPolicy(QComboBox::AdjustToContents);
    allocators_->setMinimumContentsLength(12);
    allocators_->setMaximumWidth(320);
    add_to_bar(allocators_);
    add_to_bar(to_peak_);
    add_to_bar(to_failure_);
    show_controls(false);
    verdict_->setWordWrap(true);
    verdict_->setMargin(6);
    verdict_->hide();
    auto* halves = new QSplitter(Qt::Vertical);
    halves->addWidget(plot_);
    halves->addWidget(map_);
    halves->setSizes({170, 220});
    auto* content = new QWidget;
    auto* column = new QVBoxLayout(content);
    column->setContentsMargins({});
    column->setSpacing(0);
    column->addWidget(verdict_);
    column->addWidget(halves, 1);
    set_content(content);
  }

  void show_controls(bool shown) {
    for (QWidget* control : std::array<QWidget*, 3>{allocators_, to_peak_, to_failure_})
      control->setVisible(shown);
  }

  void forget() override {
    allocator_ = {};
    is_ready_ = false;
    map_->show_picture({}, 0);
    verdict_->hide();
  }

  void choose(AllocatorId allocator) {
    if (std::exchange(allocator_, allocator) != allocator) invalidate();
  }

  void showEvent(QShowEvent* event) override {
    Panel::showEvent(event);
    place_cursor();
  }

  void list_allocators(const Document& document) {
    if (document.find(allocator_) == nullptr) allocator_ = document.allocators.front().info.id;
    if (allocators_->view()->isVisible()) return;
    allocators_->clear();
    for (const Document::Allocator& one : document.allocators) {
      allocators_->addItem(one.title);
      if (one.info.id == allocator_) allocators_->setCurrentIndex(allocators_->count() - 1);
    }
  }

  void refresh() override {
    const Document& document = *session().document();
    mapping_.drop();
    is_ready_ = false;
    if (document.allocators.empty()) {
      show_controls(false);
      return show_message(
          "This trace has no allocators: those are a device's own, the heap under prof run --heap, "
          "and any that call the hooks of prof::Allocator.");
    }
    list_allocators(document);
    show_controls(true);
    to_failure_->setVisible(document.find(allocator_)->info.failures > 0);
    ask_whole(
        [allocator = allocator_, range = session().window()](const Trace& whole, const Progress&) {
          // The owners are those of the whole run, so that their colours stay.
          const MemoryPeak peak = memory_peak(whole.window(range), allocator, 0);
          return Outlook{memory_owners(whole, allocator, MemoryPlot::kMostOwners),
                         {peak.time_ns, allocator, peak.sequence}};
        },
        [this](Outlook outlook) {
          owners_ = std::move(outlook.owners);
          peak_ = outlook.peak;
          plot_->show_allocator(allocator_, owners_);
          is_ready_ = true;
          place_cursor();
        });
  }

  // It stays where the user put it, if that is in the range.
  void place_cursor() {
    if (!is_ready_ || !isVisible()) return;
    const std::optional<Cursor>& cursor = session().cursor();
    if (cursor && session().window().overlaps(cursor->time_ns, cursor->time_ns)) {
      read_blocks();
    } else if (const std::vector<const Mark*> marks = failures();
               !marks.empty() && !session().is_selecting()) {
      session().follow(marks.back()->link());
    } else {
      session().set_cursor(peak_);
    }
  }

  [[nodiscard]] std::vector<const Mark*> failures() const {
    std::vector<const Mark*> marks;
    for (const Mark& mark : session().document()->marks) {
      if (mark.allocator == allocator_ && session().window().overlaps(mark.time_ns, mark.time_ns))
        marks.push_back(&mark);
    }
    return marks;
  }

  void go_to_next_failure() {
    const std::vector<const Mark*> marks = failures();
    if (marks.empty()) return session().noticed("No request failed in the selected range");
    const std::int64_t now = session().cursor().value_or(Cursor{-1}).time_ns;
    const auto next = std::ranges::upper_bound(marks, now, {}, &Mark::time_ns);
    session().follow((next != marks.end() ? *next : marks.front())->link());
  }

  void read_blocks() {
    const std::optional<Cursor>& cursor = session().cursor();
    if (!is_ready_ || !isVisible() || !cursor || session().document()->find(allocator_) == nullptr)
      return;
    std::optional<MemoryFailure> failure;
    if (const std::optional<Failure>& at = session().failure(); at && at->allocator == allocator_)
      failure = at->report;
    mapping_.start(
        session().document(),
        [at = *cursor, failure, allocator = allocator_, owners = owners_](const Trace& trace,
                                                                          const Progress&) {
          return read_block_picture(
              trace.window({.end_ns = at.time_ns + 1}), allocator,
              at.allocator == allocator ? std::optional(at.sequence) : std::nullopt, owners,
              failure ? &*failure : nullptr);
        },
        [this, at = *cursor, failure](BlockPicture picture) {
          show_verdict(failure);
          set_note(describe(picture.blocks, at));
          map_->show_picture(std::move(picture), owners_.size());
        });
  }

  [[nodiscard]] QString describe(const MemoryBlocks& blocks, const Cursor& at) const {
    std::string text =
        fmt::format("At {}{}: {} allocated", at == peak_ ? "the peak, " : "",
                    format_duration(at.time_ns), format_size(blocks.allocated_bytes));
    if (blocks.free_bytes > 0) {
      text += fmt::format(", {} free, the largest free block {}", format_size(blocks.free_bytes),
                          format_size(blocks.largest_free_bytes));
    }
    return shown(text);
  }

  void show_verdict(const std::optional<MemoryFailure>& failure) {
    verdict_->setVisible(failure.has_value());
    if (!failure) return;
    verdict_->setStyleSheet("background:" + translucent(theme().alarm, 40).name(QColor::HexArgb));
    verdict_->setText(
        shown(fmt::format("Out of memory for {}: {}. {}", format_size(failure->requested_bytes),
                          to_string(failure->verdict), failure->explanation)));
  }

  QComboBox* allocators_ = new QComboBox;
  QPushButton* to_peak_ = new QPushButton("Peak");
  QPushButton* to_failure_ = new QPushButton("Failure");
  QLabel* verdict_ = plain_label();
  MemoryPlot* plot_;
  BlockMap* map_ = new BlockMap;
  Job mapping_;
  AllocatorId allocator_{};
  std::vector<std::string> owners_;
  Cursor peak_;
  bool is_ready_ = false;
};

}  // namespace

Panel* make_memory_panel(Session& session) { return new MemoryPanel(session); }

}  // namespace prof::viewer
