// Package plot renders panels as inline SVG that scales to any width.
//
// Paths use a viewBox that is scaled to the panel, text is positioned by percentage, and strokes
// do not scale, so a plot is legible at any width. Text is escaped, and non-finite points are omitted.
package plot
