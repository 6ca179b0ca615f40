"""Edit a saved archive, and write it again with valid CRCs."""

import json
from io import BytesIO
from zipfile import ZIP_STORED, ZipFile

import numpy as np

from glassostat._storage.archive import DOCUMENT_NAME, compute_checksum

DAMAGE_MESSAGE = "is not a file that glassostat saved, or it is truncated or damaged"


class EditableArchive:
    """The parsed `document`, and the bytes of the other `members`."""

    def __init__(self, content):
        with ZipFile(BytesIO(content)) as archive:
            self.members = {name: archive.read(name) for name in archive.namelist()}
            self.checksum = archive.comment
        self.document = json.loads(self.members.pop(DOCUMENT_NAME))

    def get_node(self, path):
        """Return the node of the content at a path such as "estimate/solution"."""
        node = self.document["content"]
        for key in filter(None, path.split("/")):
            node = node[int(key) if isinstance(node, list) else key]
        return node

    def read_array(self, name):
        return np.load(BytesIO(self.members[name]))

    def replace_value(self, path, replacement):
        """Replace a node, or else the array that it names by `replacement(array)`."""
        if callable(replacement):
            name = self.get_node(path)["file"]
            self.members[name] = encode_array(replacement(self.read_array(name)))
            return
        parent_path, _, key = path.rpartition("/")
        parent = self.get_node(parent_path)
        parent[int(key) if isinstance(parent, list) else key] = replacement

    def to_bytes(self, *, update_checksum=True, compression=ZIP_STORED):
        file = BytesIO()
        document = json.dumps(self.document).encode()
        with ZipFile(file, "w", compression) as archive:
            for name, member in ({DOCUMENT_NAME: document} | self.members).items():
                archive.writestr(name, member)
            archive.comment = self.checksum
            if update_checksum and self.checksum:
                archive.comment = compute_checksum(archive, document)
        return file.getvalue()


def encode_array(array):
    file = BytesIO()
    np.save(file, array)
    return file.getvalue()


def encode_npy(shape, dtype_name, data):
    """Return a .npy member whose header need not match its `data`."""
    file = BytesIO()
    header = {"descr": dtype_name, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)
    return file.getvalue() + data
