// This template sets a drawing sheet, which holds the classes of sheet.py.
#import "style.typ": *

#let legend-item(it) = box({
  let colour = rgb(it.colour)
  let hatch = tiling(size: (1.2mm, 1.2mm), line(start: (0mm, 1.2mm), end: (1.2mm, 0mm), stroke: 0.4pt + colour))
  box(width: 6mm, height: 2.4mm, baseline: 0.3mm, align(horizon, (
    line: line(length: 100%, stroke: 1.3pt + colour),
    dashes: line(length: 100%, stroke: (paint: colour, thickness: 1.3pt, dash: (1.4mm, 0.7mm))),
    area: rect(width: 100%, height: 100%, stroke: 0.9pt + colour, fill: colour.transparentize(75%)),
    hatch: rect(width: 100%, height: 100%, stroke: 0.4pt + colour, fill: hatch),
  ).at(it.symbol)))
  h(1.4mm) + it.text
})

#let centred(x, y, width, body) = place(
  top + left, dx: x - width / 2, dy: y - 2mm, box(width: width, height: 4mm, align(center + horizon, body)),
)

#let marked-orthophoto(it) = {
  let (width, height) = it.paper.picture_mm.map(side => side * 1mm)
  set line(stroke: 0.4pt + ink)
  set text(6pt)
  box(width: width, height: height, {
    place(top + left, image(it.jpeg, width: width, height: height, fit: "stretch"))
    place(top + left, image(bytes(it.overlay), format: "svg", width: width, height: height, fit: "stretch"))
    place(top + left, rect(width: width, height: height, stroke: 0.3pt + muted))
    for (at, label) in it.paper.x_ticks {
      place(top + left, line(start: (at * 1mm, height), angle: 90deg, length: 1.3mm))
      centred(at * 1mm, height + 3mm, 20mm, label)
    }
    for (at, label) in it.paper.y_ticks {
      place(top + left, line(start: (-1.3mm, at * 1mm), length: 1.3mm))
      centred(-9mm, at * 1mm, 14mm, align(right, label))
    }
    for callout in it.callouts {
      let ((x, y), anchor) = (callout.at_mm, callout.anchor_mm).map(point => point.map(part => part * 1mm))
      let (paper, letters) = if callout.number == none { (accent, white) } else { (white, ink) }
      place(top + left, line(start: (x, y), end: anchor))
      centred(x, y, callout.width_mm * 1mm, box(
        width: 100%, height: 3.4mm, fill: paper, stroke: 0.4pt + ink, radius: 1.7mm,
        text(6.5pt, letters, strong(callout.text)),
      ))
    }
    if it.north {
      place(top + right, dx: -2mm, dy: 2mm, box(fill: white, inset: 1.2mm, align(center, stack(
        spacing: 0.8mm, strong[Grid N], polygon(fill: ink, (2mm, 0mm), (4mm, 7mm), (2mm, 5mm), (0mm, 7mm)),
      ))))
    }
  })
}

#let scale-bar((mm, length)) = box(width: mm * 1mm, stack(
  spacing: 1mm,
  grid(
    columns: (1fr,) * 5, rows: 1.4mm, stroke: 0.4pt + ink, fill: (x, _) => if calc.even(x) { ink }, ..([],) * 5,
  ),
  text(6.5pt)[0 #h(1fr) #length],
))

// The margins, the legend and the title block take the room that paper.py leaves for them.
#let drawing(it, opening) = page(
  width: it.paper.page_mm.first() * 1mm, height: it.paper.page_mm.last() * 1mm,
  margin: 10mm, header: none, footer: none,
  {
    if opening != none { place(hide(heading(opening))) }
    place(hide(heading(level: 2, numbering: none, outlined: false, bookmarked: true, it.title)))
    set text(7.5pt)
    set block(spacing: 0mm)
    set par(spacing: 0mm)
    grid(
      columns: (1fr, 0.8fr, 26mm, 50mm), rows: (1fr, 13mm, 23mm), stroke: 0.5pt + ink, inset: (x: 2.5mm, y: 1.2mm),
      grid.cell(colspan: 4, inset: 0mm, align(center + horizon, move(dx: 6mm, dy: -1.5mm, marked-orthophoto(it)))),
      grid.cell(colspan: 4, align(horizon, {
        set par(leading: 1.4mm)
        it.legend.map(legend-item).join([#h(4mm) ])
        if it.caution != "" { [#if it.legend.len() > 0 { linebreak() } #text(amber, strong(it.caution))] }
      })),
      clipped(100%)[#text(11.5pt, accent, strong(it.title)) #v(2.6mm) #it.subtitle #if it.paper.bar != none [Coordinates in metres.]],
      [#clipped(16mm)[#strong(doc.title) \ #doc.subtitle] #small(page-number)],
      align(center + horizon, if it.key_plan != none {
        image(bytes(it.key_plan), format: "svg", width: 100%, height: 19mm, fit: "contain")
      }),
      clipped(100%, if it.paper.bar == none { text(10pt, strong(it.paper.scale)) } else {
        [#text(10pt, strong(it.paper.scale)) #v(2.4mm) #small[Print at 100%, not "fit to page".] #v(3.4mm)]
        scale-bar(it.paper.bar)
      }),
    )
  },
)
