// This sets a drawing sheet, a class of sheet.py, on a page of its own. A section's title is its `opening`.
#let drawing(it, opening) = {
  let (page-width, page-height) = it.page_mm.map(side => side * 1mm)
  let (x, y, width, height) = it.picture_mm.map(side => side * 1mm)
  page(width: page-width, height: page-height, margin: 0mm, header: none, footer: none, {
    if opening != none { place(hide(heading(opening))) }
    place(hide(heading(level: 2, numbering: none, outlined: false, bookmarked: true)[#it.number #it.title]))
    place(top + left, dx: x, dy: y, image(it.jpeg, width: width, height: height, fit: "stretch"))
    place(top + left, image(it.linework, format: "svg", width: page-width, height: page-height))
    set text(top-edge: "cap-height", bottom-edge: "baseline")
    for ((size, colour, bold, anchor), lines) in it.lettering {
      let (side, share) = (start: (left, 0), middle: (center, 0.5), end: (right, 1)).at(anchor)
      set text(size * 1mm, rgb(colour), weight: if bold { "bold" } else { "regular" })
      for (words, x, y) in lines {
        place(side + horizon, dx: x * 1mm - share * page-width, dy: y * 1mm - page-height / 2, words)
      }
    }
  })
}
