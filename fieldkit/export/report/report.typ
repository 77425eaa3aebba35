// This template sets document.json, which holds the classes of document.py.
#import "style.typ": *
#import "drawing.typ": drawing

#set document(title: doc.title)
// The first three have the same metrics, so pages break alike on Windows, Linux and macOS.
// Any installed font stands in for a letter that these lack.
#set text(size: 9.5pt, fill: ink, font: (
  "Arial", "Liberation Sans", "Helvetica", "DejaVu Sans", "Libertinus Serif",
  "Nirmala UI", "Microsoft YaHei", "PingFang SC",
))
#set text(lang: "en", region: "gb")
#set par(leading: 0.65em, spacing: 1.1em)
#set list(spacing: 0.85em, marker: text(accent)[•], body-indent: 2.5mm)
#set enum(spacing: 0.85em, body-indent: 2mm)
#show heading: set text(accent, 15pt)
#show heading: set block(above: 9mm, below: 4.5mm)
// A long file name has nowhere to break. This rule takes much memory, so drawings and ledgers go without.
#let break-words(body) = {
  show regex("[!-~]{36,}"): it => it.text.clusters().chunks(6).map(part => box(part.join())).join()
  body
}

#let tag(it) = box(
  fill: rgb(it.colour), radius: 2pt, inset: (x: 3.5pt), outset: (y: 2.2pt), text(7.5pt, white, strong(it.text)),
)
#let facts(pairs, gap: 2.4mm, names: 38mm) = grid(
  columns: (names, 1fr), column-gutter: 2mm, row-gutter: gap,
  ..pairs.map(((name, value)) => (text(muted, name), value)).flatten(),
)

#let paragraph(it) = (
  body: () => par(it.text),
  lead: () => block(sticky: true, it.text),
  heading: () => block(above: 6mm, below: 3mm, sticky: true, text(10.5pt, accent, strong(it.text))),
  small: () => par(small(it.text)),
  caution: () => block(width: 100%, fill: rgb("#fff6e5"), stroke: (left: 2pt + amber), inset: 3mm, it.text),
).at(it.tone)()

#let headlines(it) = grid(
  columns: (1fr,) * it.figures.len(), column-gutter: 2.5mm, fill: wash, inset: 3mm,
  ..it.figures.map(((caption, figure)) => stack(
    spacing: 2.4mm, text(if it.figures.len() > 5 { 12pt } else { 15pt }, accent, strong(figure)), small(caption),
  )),
)

#let table-number = counter("table")
#let data-table(it) = {
  set text(8pt)
  set par(leading: 0.55em)
  let sides = it.columns.clusters().map(letter => if letter == "r" { right } else { left })
  let shown(value) = if type(value) != str { tag(value) } else if value.len() < 36 { value } else { break-words(value) }
  let widths = it.widths_mm.map(width => width * 1mm)
  // A band of a ledger has its lines already broken, and its columns are placed without being measured.
  let band(texts) = table.cell(colspan: texts.len(), breakable: false, block(
    width: 100%, height: calc.max(..texts.map(words => words.split("\n").len())) * 1.27em - 0.55em,
    for (x, words) in texts.enumerate().filter(((_, words)) => words != "") {
      let others = if sides.at(x) == left { widths.slice(0, x) } else { widths.slice(x + 1).map(width => -width) }
      place(top + sides.at(x), dx: others.sum(default: 0mm), words)
    },
  ))
  let cells((style, values)) = if style == "ledger" { band(values) } else {
    values.map(value => {
      if style == "total" { table.cell(breakable: false, fill: wash, strong(shown(value))) }
      else { table.cell(breakable: style == "long", shown(value)) }
    })
  }
  if it.caption != "" {
    block(above: 6mm, below: 1mm, sticky: true, text(9pt, accent, strong[
      #table-number.step()Table #context table-number.display(). #shown(it.caption)
    ]))
  }
  // Fixed edges keep lines level, whichever font a letter comes from.
  set text(top-edge: 0.72em, bottom-edge: 0em)
  block(breakable: it.rows.len() > 6 or it.rows.any(row => row.first() in ("long", "ledger")), table(
    columns: widths,
    align: (x, y) => sides.at(x) + (if y == 0 { bottom } else { top }),
    inset: (x: 1.5mm, y: 1.7mm),
    stroke: (_, y) => (bottom: if y == 0 { 0.8pt + accent } else { 0.3pt + rule }),
    table.header(..it.head.map(name => text(7.5pt, accent, strong(name)))),
    ..it.rows.map(cells).flatten(),
  ))
}

#let picture(it) = stack(
  spacing: 1.4mm,
  image(it.jpeg, width: 100%),
  text(7pt, muted, it.caption),
)

#let signature(it) = block(breakable: false, sticky: true, above: 7mm, grid(
  columns: (1fr, 62mm, 32mm), column-gutter: 6mm, rows: (15mm, auto), row-gutter: 1.5mm,
  grid.cell(rowspan: 2, {
    small(it.role)
    for (index, words) in it.lines.enumerate() { linebreak(); if index == 0 { strong(words) } else { words } }
  }),
  ..(grid.cell(stroke: (bottom: 0.5pt + ink))[],) * 2, small[Signature], small[Date],
))

#let items(it) = if it.start == none { list(..it.items) } else { enum(start: it.start, ..it.items) }

#let card(it) = block(breakable: false, width: 100%, stroke: (top: 0.5pt + rule), inset: (top: 2.6mm), above: 3.4mm, {
  block(below: 2.6mm, [#text(10pt, strong(it.title)) #h(1fr) #it.tags.map(tag).join(h(1.2mm))])
  let details = text(8pt, facts(it.facts, gap: 1.8mm, names: 21mm))
  let pictures = it.pictures.map(picture)
  set grid(column-gutter: 2.5mm)
  if it.slider or it.facts.len() == 0 {
    grid(columns: (1fr,) * pictures.len(), ..pictures)
    if it.facts.len() > 0 { block(above: 2.4mm, details) }
  } else {
    grid(columns: (if pictures.len() == 1 { (112mm,) } else { (45mm,) * pictures.len() }) + (1fr,), ..pictures, details)
  }
  if it.note != "" { block(above: 2.4mm, text(8pt, it.note)) }
})

#set page(paper: "a4", margin: (x: 18mm, top: 20mm, bottom: 22mm))
#page({
  show: break-words
  // The first letter that no font has cannot be copied or searched for, though all later ones can.
  if "lacks-font" in sys.inputs { place(text(white)[\u{10fffd} *\u{10fffd}*]) }
  if doc.logo_png != none { align(right, image(doc.logo_png, width: 60mm, height: 18mm, fit: "contain")) } else { v(8mm) }
  block(above: 6mm, below: 5mm, text(if doc.title.clusters().len() > 60 { 17pt } else { 26pt }, accent, strong(doc.title)))
  block(below: 7mm, width: 100%, stroke: (bottom: 1.5pt + accent), inset: (bottom: 5mm), text(12pt, muted, doc.subtitle))
  block(height: 1fr, if doc.cover_jpeg != none { image(doc.cover_jpeg, width: 100%, height: 100%, fit: "contain") })
  v(7mm)
  grid(columns: (1fr, 66mm), column-gutter: 10mm, facts(doc.particulars, names: 30mm), outline(title: none, depth: 1))
})

#set page(footer: small(grid(
  columns: (1fr, auto), stroke: (top: 0.3pt + rule), inset: (top: 1mm),
  clipped(4.4mm, break-words(doc.footer)), pad(top: 1.2mm, left: 8mm, page-number),
)))
#for section in doc.sections {
  set heading(numbering: (..) => box(width: 1.1em, section.label))
  if section.blocks.first().kind == "DrawingSheet" {
    for (index, it) in section.blocks.enumerate() { drawing(it, if index == 0 { section.title }) }
    continue
  }
  set page(flipped: true) if section.landscape
  if section.new_page { pagebreak(weak: true) }
  heading(section.title)
  for it in section.blocks {
    if it.kind == "ReportTable" { data-table(it); continue }
    break-words((
      Text: paragraph, Headlines: headlines, Card: card, Bullets: items,
      Signature: signature, Particulars: it => block(text(8.5pt, facts(it.facts))),
    ).at(it.kind)(it))
  }
}
