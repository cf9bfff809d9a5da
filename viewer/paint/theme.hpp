#pragma once

#include <QColor>

#include <array>
#include <cstdint>

namespace prof::viewer {

struct Theme {
  // From Paul Tol's "light" scheme: apart for all common kinds of colour blindness, and pale enough
  // for black text.
  static constexpr std::array<QRgb, 7> kFills{0xff77aadd, 0xffee8866, 0xffeedd88, 0xff44bb99,
                                              0xffffaabb, 0xff99ddff, 0xffbbcc33};
  static constexpr QRgb kOnFill = 0xff14161a;

  bool is_dark = false;
  QColor canvas;
  QColor chrome;  // behind headings and controls
  QColor line;
  QColor grid;
  QColor text;
  QColor faint;
  QColor accent;
  QColor alarm;    // failures and blame, always with a shape as well
  QColor caution;  // losses and stalls, likewise
  QColor neutral;  // a fill for what has no name

  // After those come the same a shade lighter, so that fewer names share a colour.
  [[nodiscard]] QRgb fill(std::size_t index) const;
};

// That of the whole application.
const Theme& theme();
void use_theme(bool dark);

// `share` of the way from one to the other.
QRgb blend(QRgb from, QRgb to, double share);
QColor translucent(QColor colour, int alpha);

}  // namespace prof::viewer
