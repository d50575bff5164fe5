"""The orchard as a picture, on a stage of 1600 by 900 whose x is 0 in the middle.

The right half mirrors the left, so that nothing favours a tree. Things differ in lightness and
shape, never in hue alone.
"""

from PyQt5.QtCore import QPointF, QRectF, Qt
from PyQt5.QtGui import QColor, QFont, QLinearGradient, QPainter, QPainterPath, QPen, QPolygonF

WIDTH, HEIGHT = 1600, 900
INK, PAPER = QColor("#22313a"), QColor("#fbf8ef")
APPLE, CROWN, GRASS = QColor("#c8380a"), QColor("#1c5442"), QColor("#cfe3a8")
_SHEEN, _PATH = QColor("#286b53"), QColor("#f2e7c6")
_BARK, _WOOD = QColor("#5b4128"), QColor("#a9814f")
_SHIRT, _SKIN = QColor("#0072b2"), QColor("#d9a878")

TREE_X = 400
FORK = 0.45  # of the way to a tree, where the player stops to choose
_HORIZON_Y, _ROOTS_Y, _FENCE_Y, _GATE_X = 400, 500, 690, 130
_FAR = 5000  # the scenery runs past the stage, into a window of any shape
_START, _GATEWAY, _UNDER_TREE = QPointF(0, 780), QPointF(0, 560), QPointF(TREE_X - 190, 530)
_FORK = QPointF(0, 620)
_BRANCH, _GROUND = QPointF(TREE_X - 100, 290), QPointF(TREE_X - 100, 510)
_CROWN = ((0, 190, 125), (-105, 265, 100), (105, 265, 100), (0, 285, 100))


def _outline(width: float = 3, colour: QColor = INK) -> QPen:
    return QPen(colour, width, Qt.SolidLine, Qt.RoundCap, Qt.RoundJoin)


def _on_side(point: QPointF, side: int) -> QPointF:
    return QPointF(point.x() * side, point.y())


def scenery(painter: QPainter) -> None:
    """All that never moves."""
    sky = QLinearGradient(0, 0, 0, _HORIZON_Y)
    sky.setColorAt(0, QColor("#b5dcf2"))
    sky.setColorAt(1, QColor("#eef7fa"))
    painter.fillRect(QRectF(-_FAR, -_FAR, 2 * _FAR, _FAR + _HORIZON_Y + 1), sky)
    painter.fillRect(QRectF(-_FAR, _HORIZON_Y, 2 * _FAR, _FAR), GRASS)
    for side in (-1, 1):
        path = QPainterPath(QPointF(0, _FAR))
        path.lineTo(_FORK)
        path.quadTo(_GATEWAY, _on_side(_UNDER_TREE, side))
        painter.strokePath(path, _outline(130, _PATH))
    for side in (-1, 1):
        painter.save()
        painter.scale(side, 1)
        _tree(painter)
        _pickets(painter, _GATE_X + 10, 2400)
        painter.setBrush(_BARK)
        painter.drawRoundedRect(QRectF(_GATE_X, _FENCE_Y - 125, 26, 131), 6, 6)
        painter.restore()


def _tree(painter: QPainter) -> None:
    painter.setPen(Qt.NoPen)
    painter.setBrush(QColor(0, 0, 0, 28))
    painter.drawEllipse(QPointF(TREE_X, _ROOTS_Y), 170, 24)
    painter.setBrush(_BARK)
    corners = ((-42, 0), (-24, -35), (-20, -180), (20, -180), (24, -35), (42, 0))
    painter.drawPolygon(QPolygonF([QPointF(TREE_X + x, _ROOTS_Y + y) for x, y in corners]))
    for colour, rise, shrink in ((CROWN, 0, 1.0), (_SHEEN, 18, 0.68)):
        painter.setBrush(colour)
        for x, y, radius in _CROWN:
            painter.drawEllipse(QPointF(TREE_X + x, y - rise), radius * shrink, radius * shrink)


def _pickets(painter: QPainter, start: int, end: int, colour: QColor = _WOOD) -> None:
    painter.setPen(_outline(2))
    painter.setBrush(colour)
    for height in (30, 68):
        painter.drawRect(QRectF(start, _FENCE_Y - height, end - start, 11))
    corners = ((0, 0), (0, -84), (12, -98), (24, -84), (24, 0))
    for left in range(start + 9, end - 24, 44):
        painter.drawPolygon(QPolygonF([QPointF(left + x, _FENCE_Y + y) for x, y in corners]))


def gate(painter: QPainter, opened: float) -> None:
    """Two leaves that swing on their posts, from 0 (shut) to 1."""
    for side in (-1, 1):
        painter.save()
        painter.scale(side, 1)
        painter.translate(_GATE_X, _FENCE_Y)
        painter.shear(0, 0.45 * opened**2)
        painter.scale(1 - 1.75 * opened, 1)
        painter.translate(-_GATE_X, -_FENCE_Y)
        _pickets(painter, 0, _GATE_X, PAPER)
        painter.restore()


def place_of_player(side: int, walked: float) -> QPointF:
    """On the path to the left (-1) or the right (1) tree, from 0 (at the gate) to 1."""
    if walked <= FORK:
        return _START + (_FORK - _START) * (walked / FORK)
    gone = (walked - FORK) / (1 - FORK)
    left, end = 1 - gone, _on_side(_UNDER_TREE, side)
    return _FORK * left**2 + _GATEWAY * (2 * left * gone) + end * gone**2


def is_inside(feet: QPointF) -> bool:
    return feet.y() < _FENCE_Y


def player(painter: QPainter, feet: QPointF, *, pushing: bool) -> None:
    """Seen from behind, with arms up while pushing the gate."""
    painter.save()
    painter.translate(feet)
    size = 1 - (_START.y() - feet.y()) / 1400
    painter.scale(size, size)
    for side in (-1, 1):
        hand = QPointF(side * 50, -138) if pushing else QPointF(side * 38, -48)
        painter.setPen(_outline(17))
        painter.drawLine(QPointF(side * 12, -45), QPointF(side * 13, -6))
        painter.setPen(_outline(14, _SHIRT))
        painter.drawLine(QPointF(side * 22, -92), hand)
        painter.setPen(_outline(2))
        painter.setBrush(_SKIN)
        painter.drawEllipse(hand, 9, 9)
    painter.setPen(Qt.NoPen)
    painter.setBrush(_SHIRT)
    painter.drawRoundedRect(QRectF(-27, -104, 54, 66), 14, 14)
    painter.setBrush(INK)
    painter.drawEllipse(QPointF(0, -124), 22, 23)
    painter.restore()


def place_of_apple(side: int, fallen: float) -> QPointF:
    return _on_side(_BRANCH + (_GROUND - _BRANCH) * fallen**2, side)


def apple(painter: QPainter, centre: QPointF, size: float = 1) -> None:
    painter.save()
    painter.translate(centre)
    painter.scale(size, size)
    shape = QPainterPath(QPointF(0, -20))
    shape.cubicTo(42, -44, 44, 36, 0, 28)
    shape.cubicTo(-44, 36, -42, -44, 0, -20)
    painter.strokePath(shape, _outline(14, PAPER))  # red on green is dark on dark to many eyes
    painter.setPen(_outline())
    painter.setBrush(APPLE)
    painter.drawPath(shape)
    painter.setPen(_outline(5))
    painter.drawLine(0, -19, 0, -36)
    painter.restore()


def label(painter: QPainter, centre: QPointF, text: str, *, with_apple: bool = False) -> None:
    """Words on a plate, made smaller if they would not fit the stage."""
    font = QFont(painter.font())
    font.setPixelSize(34)
    painter.save()
    painter.setFont(font)
    room = 50 * with_apple
    width = painter.fontMetrics().horizontalAdvance(text) + 64 + room
    size = min(1, (WIDTH - 40) / width)
    painter.translate(centre)
    painter.scale(size, size)
    plate = QRectF(-width / 2, -32, width, 64)
    painter.setPen(_outline(2))
    painter.setBrush(PAPER)
    painter.drawRoundedRect(plate, 32, 32)
    painter.drawText(plate.adjusted(room, 0, 0, 0), Qt.AlignCenter, text)
    if with_apple:
        apple(painter, QPointF(plate.left() + 46, 2), 0.62)
    painter.restore()
