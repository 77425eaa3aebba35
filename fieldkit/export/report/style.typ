// The report and its drawing sheets share these.
#let doc = json("document.json")
#let (ink, accent, muted, rule, wash) = ("#1d2630", "#1f4e6b", "#5d6873", "#c9d0d6", "#f1f4f6").map(rgb)
#let amber = rgb("#9a5b00")
#let small(body) = text(7.5pt, muted, body)
#let clipped(height, body) = block(height: height, width: 100%, clip: true, inset: (top: 1.2mm), body)
#let page-number = context [Page #counter(page).display() of #counter(page).final().first()]
