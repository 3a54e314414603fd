"""Reads a figure back as a person would: colours by its bar, places by its ticks."""

import base64
import struct
import zlib
from xml.etree import ElementTree

import numpy as np

SVG = "{http://www.w3.org/2000/svg}"
HREF = "{http://www.w3.org/1999/xlink}href"


def decode_png(file):
    """Returns the palette, and each pixel's index into it."""
    assert file[:8] == b"\x89PNG\r\n\x1a\n"
    chunks, at = {}, 8
    while at < len(file):
        (size,) = struct.unpack_from(">I", file, at)
        body = file[at + 4 : at + 8 + size]
        assert struct.unpack_from(">I", file, at + 8 + size) == (zlib.crc32(body),)
        chunks[body[:4]] = chunks.get(body[:4], b"") + body[4:]
        at += size + 12
    width, height, *settings = struct.unpack(">IIBBBBB", chunks[b"IHDR"])
    assert settings == [8, 3, 0, 0, 0], "8 bits, with a palette, not interlaced"
    lines = np.frombuffer(zlib.decompress(chunks[b"IDAT"]), np.uint8)
    lines = lines.reshape(height, width + 1)
    assert not lines[:, 0].any(), "libpng filters no image that has a palette"
    return np.frombuffer(chunks[b"PLTE"], np.uint8).reshape(-1, 3), lines[:, 1:]


def number(text):
    return float(text.replace(",", ""))


def middle(text):
    """The y of a text element's middle line."""
    return float(text.get("y")) - 0.35 * float(text.get("font-size"))


class Image:
    def __init__(self, element):
        kind, _, data = element.get(HREF).partition(",")
        assert kind == "data:image/png;base64"
        self.palette, self.indices = decode_png(base64.b64decode(data, validate=True))
        self.x, self.y, self.width, self.height = (
            float(element.get(name)) for name in ("x", "y", "width", "height")
        )
        assert self.indices.shape == (self.height, self.width), "a viewer would scale"
        self.colors = self.palette[self.indices]


class Figure:
    def __init__(self, path):
        self.root = ElementTree.parse(path).getroot()
        assert self.root.tag == SVG + "svg"

    def all(self, role):
        return [each for each in self.root.iter() if each.get("class") == role]

    def texts(self, role):
        return [each.text for each in self.all(role)]

    def text(self, role):
        return " ".join(self.texts(role))

    @property
    def caption(self):
        return self.text("caption")

    def image(self, role="panel", index=0):
        return Image(self.all(role)[index])

    def values(self, panel=0, logarithmic=False):
        """Each pixel's value, or its log10, by the colour bar. Black is NaN."""
        bar, ticks = self.image("color-bar"), self.all("color-tick")
        marks = [number(tick.text) for tick in ticks]
        marks = np.log10(marks) if logarithmic else marks
        line = np.polyfit([middle(tick) for tick in ticks], marks, 1)
        along_bar = np.polyval(line, bar.y + np.arange(bar.height) + 0.5)
        image = self.image("panel", panel)
        gaps = image.palette[:, None].astype(int) - bar.colors[:, 0]
        by_color = along_bar[(gaps**2).sum(axis=-1).argmin(axis=1)]
        by_color[~image.palette.any(axis=1)] = np.nan
        return by_color[image.indices]

    def cells(self, shape, panel=0, logarithmic=False):
        """The same for each cell, all of which must be of one size."""
        pixels = self.values(panel, logarithmic)
        down, across = (p // n for p, n in zip(pixels.shape, shape, strict=True))
        cells = pixels[::down, ::across]
        np.testing.assert_array_equal(cells.repeat(down, 0).repeat(across, 1), pixels)
        assert cells.shape == tuple(shape)
        return cells

    def rings(self):
        """The pixels of the first panel that are ringed, as (row, column)."""
        panel = self.image()
        return [
            (int(float(ring.get("cy")) - panel.y), int(float(ring.get("cx")) - panel.x))
            for ring in self.all("ring")
        ]

    def curves(self, role, strips=1):
        """The values along each curve, given one curve to a strip."""
        ticks = self.all("y-tick")
        each = len(ticks) // strips
        result = []
        for strip, curve in enumerate(self.all(role)):
            own = ticks[strip % strips * each :][:each]
            line = np.polyfit(
                [middle(t) for t in own], [number(t.text) for t in own], 1
            )
            ys = [float(point.split(",")[1]) for point in curve.get("points").split()]
            result.append(np.polyval(line, ys))
        return result


def assert_same_data(drawn, kept):
    """Words and compression may differ, and a colour by one step."""
    figures = Figure(drawn), Figure(kept)
    curves = [figure.all("wave") + figure.all("band") for figure in figures]
    assert figures[0].all("panel") or curves[0]
    for new, old in zip(*(figure.all("panel") for figure in figures), strict=True):
        np.testing.assert_allclose(
            Image(new).indices.astype(int), Image(old).indices, atol=1
        )
    for new, old in zip(*curves, strict=True):
        assert new.get("points") == old.get("points")
