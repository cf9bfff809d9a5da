#include "viewer/model/sheet.hpp"

#include "viewer/model/text.hpp"

namespace prof::viewer {

void Sheet::add(const QString& label, const QString& text, const Link& link) {
  if (parts.empty()) begin({});
  if (!text.isEmpty()) parts.back().lines.push_back({label, text, link});
}

void Sheet::add_code(std::string_view text) {
  constexpr std::size_t kMostBytes = 200'000;
  add({}, shown_lines(text, kMostBytes));
  if (!text.empty()) parts.back().lines.back().is_code = true;
}

QString Sheet::to_html(const QString& faint) const {
  constexpr int kLongestUnbrokenLabel = 24;
  QString html = title.isEmpty() ? "" : "<p><b>" + as_html(title) + "</b></p>";
  int address = 0;
  for (const Part& part : parts) {
    if (part.lines.empty()) continue;
    if (!part.heading.isEmpty())
      html +=
          "<p style='margin-top:10px;margin-bottom:2px'><b>" + as_html(part.heading) + "</b></p>";
    html += "<table cellspacing='0' cellpadding='1'>";
    for (const Line& line : part.lines) {
      QString text =
          line.is_code ? "<pre>" + line.text.toHtmlEscaped() + "</pre>" : as_html(line.text);
      if (line.link.index() != 0)
        text = "<a style='text-decoration:none' href='" + QString::number(address) + "'>" + text +
               "</a>";
      ++address;
      if (line.label.isEmpty()) {
        html += "<tr><td colspan='2'>" + text + "</td></tr>";
        continue;
      }
      html += "<tr><td style='padding-right:10px;color:" + faint +
              (line.label.size() <= kLongestUnbrokenLabel ? ";white-space:pre'>" : "'>") +
              line.label.toHtmlEscaped() + "</td><td>" + text + "</td></tr>";
    }
    html += "</table>";
  }
  return html;
}

Link Sheet::link_at(const QString& address) const {
  std::size_t index = address.toULongLong();
  for (const Part& part : parts) {
    if (index < part.lines.size()) return part.lines[index].link;
    index -= part.lines.size();
  }
  return {};
}

}  // namespace prof::viewer
