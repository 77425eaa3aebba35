// This script draws the model with WebGL 2, and tells what lies under a position on the screen.

class ModelRenderer {
  static MODES = { photo: 0, back: 1, fill: 2, outline: 3, label: 4, depth: 5 };
  static REACH_PX = 10; // A crack is too thin to hit exactly.

  static VERTEX_SHADER = `#version 300 es
    uniform mat4 matrix;
    uniform float pull;
    layout(location = 0) in vec3 xyz;
    layout(location = 1) in vec4 paint; // a place in the texture, or a defect's colour
    layout(location = 2) in float label; // a defect's index, from 1
    out vec4 vPaint;
    out float vDepth;
    flat out float vLabel;
    void main() {
      gl_Position = matrix * vec4(xyz, 1);
      gl_Position.z -= pull * gl_Position.w;
      vPaint = paint; vLabel = label; vDepth = gl_Position.w;
    }`;

  static FRAGMENT_SHADER = `#version 300 es
    precision highp float;
    precision highp int;
    uniform sampler2D picture;
    uniform int mode;
    uniform float far, chosen;
    in vec4 vPaint;
    in float vDepth;
    flat in float vLabel;
    out vec4 colour;
    vec4 asBytes(float value) {
      int whole = int(value);
      return vec4(whole & 255, (whole >> 8) & 255, whole >> 16, 255) / 255.0;
    }
    void main() {
      vec3 tint = pow(vPaint.rgb, vec3(1.0 / 2.2));
      if (mode == 0) colour = texture(picture, vPaint.xy);
      else if (mode == 1) colour = vec4(0.6, 0.65, 0.7, 0.14);
      else if (mode == 2) colour = vec4(tint, vLabel == chosen ? 0.15 : vPaint.a);
      else if (mode == 3) colour = vec4(vLabel == chosen ? vec3(1, 1, 0) : tint * min(vPaint.a + 0.3, 1.0), 1);
      else colour = asBytes(mode == 4 ? vLabel : vDepth / far * 16777215.0);
    }`;

  chosen = -1; // the index of the defect that is picked out

  constructor(gl, { surfaces, defects }, camera) {
    Object.assign(this, { gl, camera, defects, program: gl.createProgram() });
    const sources = [[gl.VERTEX_SHADER, ModelRenderer.VERTEX_SHADER], [gl.FRAGMENT_SHADER, ModelRenderer.FRAGMENT_SHADER]];
    for (const [kind, source] of sources) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(this.program, shader);
    }
    gl.linkProgram(this.program);
    gl.useProgram(this.program);
    gl.enable(gl.DEPTH_TEST);
    gl.enable(gl.CULL_FACE);
    gl.blendFuncSeparate(gl.SRC_ALPHA, gl.ONE_MINUS_SRC_ALPHA, gl.ZERO, gl.ONE);
    this.surfaces = surfaces.map(({ xyz, uv, triangles, picture }) => ({
      ...this.upload(gl.TRIANGLES, triangles, [xyz, 3], [uv, 2]),
      texture: this.uploadPicture(picture),
    }));
    this.showDefects(() => true);
  }

  upload(primitive, indices, ...attributes) {
    const { gl } = this;
    const [array, buffers] = [gl.createVertexArray(), []];
    const fill = (target, values) => {
      buffers.push(gl.createBuffer());
      gl.bindBuffer(target, buffers.at(-1));
      gl.bufferData(target, values, gl.STATIC_DRAW);
    };
    gl.bindVertexArray(array);
    fill(gl.ELEMENT_ARRAY_BUFFER, new Uint32Array(indices));
    attributes.forEach(([values, size], location) => {
      fill(gl.ARRAY_BUFFER, new Float32Array(values));
      gl.enableVertexAttribArray(location);
      gl.vertexAttribPointer(location, size, gl.FLOAT, false, 0, 0);
    });
    return { array, buffers, primitive, count: indices.length };
  }

  uploadPicture(picture) {
    const { gl } = this;
    const texture = gl.createTexture();
    gl.bindTexture(gl.TEXTURE_2D, texture);
    gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, picture);
    gl.generateMipmap(gl.TEXTURE_2D);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR_MIPMAP_LINEAR);
    for (const way of [gl.TEXTURE_WRAP_S, gl.TEXTURE_WRAP_T]) gl.texParameteri(gl.TEXTURE_2D, way, gl.CLAMP_TO_EDGE);
    const sharpness = gl.getExtension("EXT_texture_filter_anisotropic");
    if (sharpness) gl.texParameterf(gl.TEXTURE_2D, sharpness.TEXTURE_MAX_ANISOTROPY_EXT, 4);
    return texture;
  }

  /** Merge the defects that pass into one mesh, with outlines, which show however far away they are. */
  showDefects(passes) {
    const { gl } = this;
    const [positions, colours, labels, corners, ends] = [[], [], [], [], []];
    this.defects.forEach(({ number, xyz, triangles, colour }, index) => {
      if (!passes(number)) return;
      const [first, count, edges] = [labels.length, xyz.length / 3, new Set()];
      for (const value of xyz) positions.push(value);
      for (let vertex = 0; vertex < count; vertex++) {
        colours.push(...colour);
        labels.push(index + 1);
      }
      triangles.forEach((from, at) => {
        const to = triangles[at % 3 === 2 ? at - 2 : at + 1];
        corners.push(first + from);
        if (!edges.delete(to * count + from)) edges.add(from * count + to); // An inner edge is met both ways.
      });
      for (const edge of edges) ends.push(first + Math.floor(edge / count), first + (edge % count));
    });
    for (const buffer of [this.fills, this.outlines].flatMap((old) => old?.buffers ?? [])) gl.deleteBuffer(buffer);
    const attributes = [[positions, 3], [colours, 4], [labels, 1]];
    this.fills = this.upload(gl.TRIANGLES, corners, ...attributes);
    this.outlines = this.upload(gl.LINES, ends, ...attributes);
  }

  draw() {
    const { gl } = this;
    this.begin([0.14, 0.17, 0.2]);
    this.drawBatches("photo", this.surfaces);
    gl.enable(gl.BLEND);
    gl.depthMask(false);
    this.drawBatches("fill", [this.fills]);
    this.drawBatches("outline", [this.outlines]);
    // The back of a wall was not seen, so it is only a ghost, through which a courtyard shows.
    gl.cullFace(gl.FRONT);
    this.drawBatches("back", this.surfaces);
    gl.cullFace(gl.BACK);
    gl.depthMask(true);
    gl.disable(gl.BLEND);
  }

  /** Return the index of the visible defect that is nearest to a position, or -1. */
  defectAt(x, y) {
    const reach = Math.round(ModelRenderer.REACH_PX * devicePixelRatio);
    const side = 2 * reach + 1;
    let [nearest, least] = [0, Infinity];
    this.probe("label", [...this.surfaces, this.fills, this.outlines], x, y, reach).forEach((label, at) => {
      const distance = Math.hypot((at % side) - reach, Math.floor(at / side) - reach);
      if (label && distance < least) [nearest, least] = [label, distance];
    });
    return nearest - 1;
  }

  /** Return the point of the fabric at a position, or one as far off as the target where there is none. */
  pointAt(x, y) {
    const [depth] = this.probe("depth", this.surfaces, x, y, 0);
    return this.camera.pointAt(x, y, depth ? (depth / 0xffffff) * this.camera.far : undefined);
  }

  /** Return the numbers that a mode draws round a position. The canvas will not do, as it blends edges. */
  probe(mode, batches, x, y, reach) {
    const { gl } = this;
    const [side, target] = [2 * reach + 1, gl.createFramebuffer()];
    gl.bindFramebuffer(gl.FRAMEBUFFER, target);
    const layers = [[gl.COLOR_ATTACHMENT0, gl.RGBA8], [gl.DEPTH_ATTACHMENT, gl.DEPTH_COMPONENT24]];
    const buffers = layers.map(([attachment, format]) => {
      const buffer = gl.createRenderbuffer();
      gl.bindRenderbuffer(gl.RENDERBUFFER, buffer);
      gl.renderbufferStorage(gl.RENDERBUFFER, format, side, side);
      gl.framebufferRenderbuffer(gl.FRAMEBUFFER, attachment, gl.RENDERBUFFER, buffer);
      return buffer;
    });
    const corner = [[x, gl.canvas.width], [y, gl.canvas.height]].map(([at, size]) => reach - Math.floor(((at + 1) / 2) * size));
    this.begin([0, 0, 0], corner);
    this.drawBatches(mode, batches);
    const pixels = new Uint8Array(4 * side * side);
    gl.readPixels(0, 0, side, side, gl.RGBA, gl.UNSIGNED_BYTE, pixels);
    gl.deleteFramebuffer(target);
    for (const buffer of buffers) gl.deleteRenderbuffer(buffer);
    return new Uint32Array(pixels.buffer).map((pixel) => pixel & 0xffffff);
  }

  begin(background, corner = [0, 0]) {
    const { gl } = this;
    gl.viewport(...corner, gl.canvas.width, gl.canvas.height);
    gl.clearColor(...background, 1);
    gl.clear(gl.COLOR_BUFFER_BIT | gl.DEPTH_BUFFER_BIT);
    gl.uniformMatrix4fv(this.uniform("matrix"), false, this.camera.matrix);
    gl.uniform1f(this.uniform("far"), this.camera.far);
    gl.uniform1f(this.uniform("chosen"), this.chosen + 1);
  }

  drawBatches(mode, batches) {
    const { gl } = this;
    gl.uniform1i(this.uniform("mode"), ModelRenderer.MODES[mode]);
    for (const { array, primitive, count, texture } of batches) {
      gl.uniform1f(this.uniform("pull"), texture ? 0 : 1e-4); // so that a defect wins over its wall
      if (texture) gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.bindVertexArray(array);
      gl.drawElements(primitive, count, gl.UNSIGNED_INT, 0);
    }
  }

  uniform(name) {
    return this.gl.getUniformLocation(this.program, name);
  }
}
