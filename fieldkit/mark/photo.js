// This script shows one photo in the viewer. Browsers always apply its EXIF rotation, so clicks are turned back.

// Each EXIF orientation gives whether the stored axes are swapped, then whether each shown axis is flipped.
const ORIENTATIONS = { 1: [0, 0, 0], 2: [0, 1, 0], 3: [0, 1, 1], 4: [0, 0, 1], 5: [1, 0, 0], 6: [1, 1, 0], 7: [1, 1, 1], 8: [1, 0, 1] };

class PhotoViewer extends Viewer {
  constructor(element, { onClick, onMove, onError }) {
    super(element, {
      onMove,
      onClick: (shown, event) => {
        const pixel = this.toStored(shown);
        if (event.button === 0 && element.ariaBusy === "false" && isInside(this.photo, pixel)) onClick(pixel);
      },
    });
    Object.assign(this, { onError, photo: null });
  }

  /** Show a photo: whole, or round a pixel with about `reachPx` to each side. */
  open(photo, pixel, reachPx) {
    if (photo !== this.photo) this.load(photo);
    if (pixel) this.moveTo(this.toShown(pixel), Math.max(Math.min(...this.screen) / (2 * reachPx), this.scaleFor()));
    else this.fit(undefined, 1);
  }

  load(photo) {
    // A new element, so that the last photo can never be clicked under this one's name.
    const image = Object.assign(new Image(), { draggable: false, alt: "", className: "stage" });
    this.photo = photo;
    this.setPicture(this.swapAxes([photo.width, photo.height]));
    this.element.ariaBusy = true;
    image.onload = image.onerror = () => {
      if (!image.isConnected) return;
      if (image.naturalWidth === this.size[0] && image.naturalHeight === this.size[1]) this.element.ariaBusy = false;
      else this.onError();
    };
    image.src = photo.url;
    this.element.querySelector("img").replaceWith(image);
  }

  swapAxes([a, b]) {
    return ORIENTATIONS[this.photo.orientation][0] ? [b, a] : [a, b];
  }

  flipAxes(xy) {
    return xy.map((value, i) => (ORIENTATIONS[this.photo.orientation][i + 1] ? this.size[i] - value : value));
  }

  // Shown coordinates run from the picture's corner, and so have pixel centres at a half.
  toShown(pixel) {
    return this.flipAxes(this.swapAxes(add(pixel, [0.5, 0.5])));
  }

  toStored(shown) {
    return sub(this.swapAxes(this.flipAxes(shown)), [0.5, 0.5]);
  }

  storedToScreen(pixel) {
    return this.toScreen(this.toShown(pixel));
  }
}
