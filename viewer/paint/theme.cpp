#include "viewer/paint/theme.hpp"

#include <QApplication>
#include <QPalette>
#include <QStyle>
#include <QToolTip>

namespace prof::viewer {
namespace {

Theme light_theme() {
  return {.is_dark = false,
          .canvas = 0xffffff,
          .chrome = 0xf1f3f5,
          .line = 0xcfd4da,
          .grid = 0xeceef1,
          .text = 0x1b1e23,
          .faint = 0x636b75,
          .accent = 0x0b63c5,
          .alarm = 0xcc1f2f,
          .caution = 0xb86a00,
          .neutral = 0xc4c8cd};
}

Theme dark_theme() {
  return {.is_dark = true,
          .canvas = 0x1a1c20,
          .chrome = 0x272a30,
          .line = 0x41464e,
          .grid = 0x26292e,
          .text = 0xe4e6e9,
          .faint = 0x9aa1ab,
          .accent = 0x6cb2ff,
          .alarm = 0xff5f6b,
          .caution = 0xffb347,
          .neutral = 0x8b9098};
}

Theme& current() {
  static Theme one = light_theme();
  return one;
}

}  // namespace

QRgb Theme::fill(std::size_t index) const {
  const QRgb colour =
      blend(kFills[index % kFills.size()], 0xffffffff, index / kFills.size() % 2 == 1 ? 0.28 : 0);
  return is_dark ? blend(colour, kOnFill, 0.1) : colour;
}

const Theme& theme() { return current(); }

void use_theme(bool dark) {
  // The one style that every Qt has, and that follows a palette.
  if (QApplication::style()->name() != "fusion") QApplication::setStyle("fusion");
  const Theme& one = current() = dark ? dark_theme() : light_theme();
  QPalette palette(one.chrome, one.chrome);
  palette.setColor(QPalette::Base, one.canvas);
  palette.setColor(QPalette::AlternateBase, blend(one.canvas.rgb(), one.chrome.rgb(), 0.5));
  palette.setColor(QPalette::ToolTipBase, one.chrome);
  palette.setColor(QPalette::Highlight, blend(one.canvas.rgb(), one.accent.rgb(), 0.3));
  palette.setColor(QPalette::Link, one.accent);
  palette.setColor(QPalette::PlaceholderText, one.faint);
  for (const QPalette::ColorRole role : {QPalette::WindowText, QPalette::Text, QPalette::ButtonText,
                                         QPalette::ToolTipText, QPalette::HighlightedText}) {
    palette.setColor(role, one.text);
    palette.setColor(QPalette::Disabled, role, blend(one.faint.rgb(), one.chrome.rgb(), 0.35));
  }
  QApplication::setPalette(palette);
  QToolTip::setPalette(palette);
}

QRgb blend(QRgb from, QRgb to, double share) {
  const auto mix = [weight = static_cast<int>(share * 256)](int a, int b) {
    return a + (b - a) * weight / 256;
  };
  return qRgb(mix(qRed(from), qRed(to)), mix(qGreen(from), qGreen(to)),
              mix(qBlue(from), qBlue(to)));
}

QColor translucent(QColor colour, int alpha) {
  colour.setAlpha(alpha);
  return colour;
}

}  // namespace prof::viewer
