#pragma once

#include <prof/kernel_groups.hpp>
#include <prof/memory_model.hpp>

#include <QString>

#include <cstdint>
#include <variant>
#include <vector>

namespace prof::viewer {

// Where a click leads.
struct TimeLink {
  std::int64_t time_ns = 0;
};
struct BlockLink {
  AllocatorId allocator{};
  std::int64_t sequence = 0;
  std::uint64_t address = 0;
};
struct FailureLink {
  AllocatorId allocator{};
  std::int64_t time_ns = 0;
};
struct ArtifactLink {
  ArtifactInfo artifact;
  std::string group;
};
using Link = std::variant<std::monostate, SpanId, TimeLink, BlockLink, FailureLink, ArtifactLink>;

// A page of labelled plain text. Nothing in it is taken for markup.
struct Sheet {
  struct Line {
    QString label;
    QString text;
    Link link{};
    bool is_code = false;
  };
  struct Part {
    QString heading;
    std::vector<Line> lines{};
  };

  QString title;
  std::vector<Part> parts{};

  // One that gets no line is not shown.
  void begin(const QString& heading) { parts.push_back({heading}); }
  // A line with no label takes the whole width.
  void add(const QString& label, const QString& text, const Link& link = {});
  // In a fixed-width font, with its lines unbroken.
  void add_code(std::string_view text);

  // A link's address is its place among the lines, for link_at(). Labels are in `faint`.
  [[nodiscard]] QString to_html(const QString& faint) const;
  [[nodiscard]] Link link_at(const QString& address) const;
};

}  // namespace prof::viewer
