#include "viewer/window/shortcuts.hpp"

namespace prof::viewer {

Sheet shortcuts_sheet() {
  return {
      .parts = {{"Moving",
                 {{"Wheel, pinch, W, S", "Zoom at the pointer"},
                  {"Ctrl+drag", "Zoom to a range"},
                  {"Double click, F", "Zoom to a span, or to the selection"},
                  {"Home", "Show everything"},
                  {"A, D, Left, Right", "Pan"},
                  {"Right drag, Shift+drag", "Pan and scroll; so do two fingers"},
                  {"Shift+wheel, Up, Down", "Scroll the tracks; so does the wheel on their names"},
                  {"Drag in the overview", "Move the frame, or draw a new one"}}},
                {"Selecting",
                 {{"Click", "Select a span, and put the cursor there"},
                  {"Drag", "Select a range for the panels"},
                  {"M", "Make the selected span the range"},
                  {"P, C", "Go to the parent or the launch; to the first child or kernel"},
                  {"Esc", "Clear the search and the selection"}}},
                {"Searching",
                 {{"Ctrl+F, /", "Find by name, in the range if there is one"},
                  {"Enter, F3", "Next"},
                  {"Shift+Enter, Shift+F3", "Previous"},
                  {"Ctrl+L", "Longest"}}},
                {"Tracks",
                 {{"Click a name", "Fold or unfold it; the pin beside it keeps it at the top"},
                  {"Ctrl+T", "Filter"},
                  {"Ctrl+-, Ctrl+=", "Fold or unfold all"}}},
                {"Panels",
                 {{"Ctrl+1 to Ctrl+8", "Summary, tree, flame, memory, SQL, info, doctor, diff"},
                  {"Ctrl+C", "Copy the selected rows as CSV"},
                  {"Ctrl+Enter", "Run the query"},
                  {"Ctrl+wheel", "Zoom the block map"},
                  {"F5", "Ask again after Cancel"}}},
                {"Signs",
                 {{"Pale band", "Spans too small to draw, in the colour of the longest"},
                  {"Dark tick in it", "One that is far longer than its neighbours"},
                  {"Hatched end, red arrow", "A span that had not ended when the trace did"},
                  {"Amber top edge", "The thread waited for prof's collector"},
                  {"Triangle on the ruler", "Events were lost"},
                  {"Cross on the ruler", "An allocator ran out of memory; a click says why"}}}}};
}

Sheet first_steps_sheet() {
  return {.parts = {{"Nothing is selected",
                     {{"Click", "Select a span"},
                      {"Drag", "Select a range"},
                      {"Wheel, W, S", "Zoom"},
                      {"Right drag, A, D", "Pan"},
                      {"Shift+wheel", "Scroll"},
                      {"Ctrl+F", "Find by name"},
                      {"F1", "All shortcuts"}}}}};
}

}  // namespace prof::viewer
