"""A surveyor uses the page as a person would: by its keys, its labels and places on the wall."""

import numpy as np
from playwright.sync_api import expect

from fieldkit.review import read_results

expect.set_options(timeout=60_000)
_TO_SCREEN = """async (xy) => {
  const { map } = await import(new URL("page/map.js", document.baseURI));
  const { left, top } = map.element.getBoundingClientRect();
  return xy.map((one) => map.toScreen(one)).map(([x, y]) => [left + x, top + y]);
}"""


class Surveyor:
    def __init__(self, page, address):
        self.page, self.address = page, address
        page.set_default_timeout(60_000)
        page.set_viewport_size({"width": 1366, "height": 657})
        page.goto(address)
        self.wait_until_open()

    def wait_until_open(self):
        self.page.wait_for_selector("body[aria-busy=false]")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, *texts):
        """Type into one field after another, and end with Enter."""
        for number, text in enumerate(texts, 1):
            self.page.keyboard.insert_text(str(text))
            self.press("Enter" if number == len(texts) else "Tab")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()

    def sees(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)

    def saved(self, out):
        """Wait until the page says so, and return what the GeoPackage then holds."""
        expect(self.page.locator("#saved")).to_have_text("Saved")
        return read_results(out)

    def card(self, title):
        return self.page.get_by_role("listbox").get_by_role("option", name=title)

    def look_at(self, on):
        self.field("Surface").select_option(on.id)
        self.on = on

    def click(self, *xy_layer, holding=None):
        for x, y in self.to_screen(xy_layer):
            if holding:
                self.page.keyboard.down(holding)
            self.page.mouse.click(x, y)
            if holding:
                self.page.keyboard.up(holding)

    def drag(self, *xy_layer):
        first, *others = self.to_screen(xy_layer)
        self.page.mouse.move(*first)
        self.page.mouse.down()
        for xy in others:
            self.page.mouse.move(*xy, steps=2)
        self.page.mouse.up()

    def to_screen(self, xy_layer):
        return self.page.evaluate(_TO_SCREEN, (self.on.grid.to_colrow(np.array(xy_layer)) + 0.5).tolist())
