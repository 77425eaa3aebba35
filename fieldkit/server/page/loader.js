// A browser opens six connections to one server. Loaders use only some, so that no edit waits for a picture.

export class Loader {
  #pictures = new Map(); // by address, the least recently used first; null if it could not be loaded
  #loading = new Set();
  #wishes = [];

  constructor({ connections, capacity }) {
    Object.assign(this, { connections, capacity });
  }

  /** Return a picture if it has been loaded, null if that failed, and otherwise undefined. */
  get(url) {
    const picture = this.#pictures.get(url);
    if (this.#pictures.delete(url)) this.#pictures.set(url, picture);
    return picture;
  }

  /** Replace what is wanted at one rank, of which 0 is loaded first. `onLoad` hears of each arrival. */
  want(rank, urls, onLoad) {
    this.#wishes[rank] = { urls, onLoad };
    this.#loadMore();
  }

  #loadMore() {
    for (const url of this.#wishes.flatMap((wish) => wish.urls)) {
      if (this.#loading.size >= this.connections) return;
      if (!this.#pictures.has(url) && !this.#loading.has(url)) this.#load(url);
    }
  }

  async #load(url) {
    this.#loading.add(url);
    const picture = await fetch(url).then((reply) => reply.blob()).then(createImageBitmap).catch(() => null);
    this.#loading.delete(url);
    this.#pictures.set(url, picture);
    if (!picture) setTimeout(() => this.#pictures.delete(url), 5000);
    const wanted = new Set(this.#wishes.flatMap((wish) => wish.urls));
    for (const [old, held] of this.#pictures) {
      if (this.#pictures.size <= this.capacity) break;
      if (!wanted.has(old) && this.#pictures.delete(old)) held?.close();
    }
    for (const { urls, onLoad } of this.#wishes.filter(Boolean)) if (urls.includes(url)) onLoad?.();
    this.#loadMore();
  }
}
