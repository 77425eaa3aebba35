// This script reads the surfaces and defects out of the model.glb that fieldkit writes. It is no general reader.

async function readModel(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const jsonEnd = 20 + new DataView(bytes.buffer).getUint32(12, true);
  const gltf = JSON.parse(new TextDecoder().decode(bytes.subarray(20, jsonEnd)));

  function view(index, Type) {
    const { byteOffset, byteLength } = gltf.bufferViews[index];
    return new Type(bytes.buffer, jsonEnd + 8 + byteOffset, byteLength / Type.BYTES_PER_ELEMENT);
  }

  function values(index) {
    const { bufferView, componentType } = gltf.accessors[index];
    return view(bufferView, { 5123: Uint16Array, 5125: Uint32Array, 5126: Float32Array }[componentType]);
  }

  async function readPart(node) {
    const { attributes, indices, material } = gltf.meshes[node.mesh].primitives[0];
    const { baseColorTexture, baseColorFactor } = gltf.materials[material].pbrMetallicRoughness;
    const part = { ...node.extras, name: node.name, xyz: values(attributes.POSITION), triangles: values(indices) };
    if (!baseColorTexture) return { ...part, colour: baseColorFactor };
    const jpeg = view(gltf.images[gltf.textures[baseColorTexture.index].source].bufferView, Uint8Array);
    return { ...part, uv: values(attributes.TEXCOORD_0), picture: await createImageBitmap(new Blob([jpeg])) };
  }

  const parts = await Promise.all(gltf.nodes.filter((node) => "mesh" in node).map(readPart));
  return { surfaces: parts.filter((part) => part.picture), defects: parts.filter((part) => !part.picture) };
}
