#include <fmt/format.h>

#include "collector/base/text.hpp"
#include "collector/base/units.hpp"
#include "collector/phrases/doctor_phrases.hpp"
#include "viewer/model/text.hpp"
#include "viewer/panels/panels.hpp"
#include "viewer/panels/sheet_view.hpp"

namespace prof::viewer {
namespace {

using namespace phrases;

constexpr std::size_t kStepsShown = 20;
constexpr std::size_t kNameWidth = 140;

void add_culprits(Sheet& sheet, const std::vector<Culprit>& culprits) {
  for (const Culprit& one : culprits) {
    sheet.add(one.time_ns > 0 ? shown(format_duration(one.time_ns)) : "See",
              shown(shortened(one.name, kNameWidth)),
              one.span != SpanId{} ? Link(one.span) : TimeLink{one.range.start_ns});
  }
}

QString describe_split(const TimeSplit& split) {
  std::string text;
  for (const auto& [name, time] : {std::pair("compute", split.compute_ns),
                                   {"exposed communication", split.exposed_communication_ns},
                                   {"exposed transfers", split.exposed_transfer_ns},
                                   {"idle", split.idle_ns}}) {
    if (time > 0)
      text +=
          fmt::format("{}{} {}", text.empty() ? "" : ", ", name, part_of(time, split.window_ns));
  }
  return shown(text);
}

void add_device(Sheet& sheet, const DeviceTime& time) {
  sheet.begin(shown(fmt::format("{}: {}", place_of(time.rank, time.device.label()),
                                format_duration(time.window_ns))));
  sheet.add("Time", describe_split(time));
  sheet.add("Idle", shown(describe_idle(time)));
  add_culprits(sheet, time.idle_scopes);
  for (const StepTime& step : time.steps)
    sheet.add(shown(fmt::format("Step {}", step.number)), describe_split(step), step.span);
  if (time.step_count > std::ssize(time.steps))
    sheet.add({}, "\u2026 Select a range to see later steps.");
}

Sheet doctor_sheet(const Diagnosis& diagnosis) {
  Sheet sheet;
  if (diagnosis.findings.empty()) sheet.add({}, shown(explain_no_findings(diagnosis)));
  for (int number = 1; const Finding& finding : diagnosis.findings) {
    sheet.begin(shown(fmt::format("{}. {}", number++, headline_of(finding))));
    sheet.add("Evidence", shown(finding.evidence));
    add_culprits(sheet, finding.culprits);
    sheet.add("Try", shown(finding.advice));
  }
  if (const std::optional<CriticalPath>& path = diagnosis.critical_path) {
    sheet.begin(shown(describe_path(*path)));
    add_culprits(sheet, path->owners);
  }
  sheet.begin("Ranks");
  for (const RankWaits& one : diagnosis.ranks) {
    sheet.add(
        shown(place_of(one.rank, {})),
        shown(fmt::format("last to {} of {}; waited {}, and kept the others waiting {}",
                          format_count(one.last_arrivals), count_of(one.collectives, "collective"),
                          format_duration(one.waited_ns), format_duration(one.caused_ns))));
  }
  for (const DeviceTime& device : diagnosis.devices) add_device(sheet, device);
  return sheet;
}

class DoctorPanel : public Panel {
 public:
  explicit DoctorPanel(Session& session) : Panel(session, "Examining", Job::kLargeQueue) {
    set_content(view_);
    view_->followed.connect(this, [&session](const Link& link) { session.follow(link); });
  }

 private:
  void refresh() override {
    ask(
        [](const Trace& trace, const Progress& progress) {
          return doctor_sheet(
              diagnose(trace, {.top = 5, .steps = kStepsShown, .progress = progress}));
        },
        [this](Sheet sheet) {
          view_->show_sheet(std::move(sheet), true);
          set_note("What costs time, the costliest first. A name leads to its worst case.");
        });
  }

  SheetView* view_ = new SheetView;
};

}  // namespace

Panel* make_doctor_panel(Session& session) { return new DoctorPanel(session); }

}  // namespace prof::viewer
