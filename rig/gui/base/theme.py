"""Colours and the style sheet.

Data are drawn in Okabe and Ito's colours, which stay apart for colour-blind eyes. No colour is
the only sign of anything: a tone comes with a mark or a word, and a series with a shape or dash.
"""

from typing import Literal, NamedTuple

from PyQt5.QtGui import QColor, QFont, QPalette
from PyQt5.QtWidgets import QApplication

INK, GREY, FAINT = "#1f2933", "#52606d", "#9aa5b1"
RULE, PAPER, CARD = "#d9dee3", "#f3f5f7", "#ffffff"
BLUE, VERMILION, GREEN, PURPLE = "#0072b2", "#d55e00", "#009e73", "#cc79a7"
SKY, YELLOW = "#56b4e9", "#f0e442"
FONT_PX = 13

Tone = Literal["plain", "good", "info", "warn", "bad"]


class Look(NamedTuple):
    ink: str
    fill: str
    mark: str


TONES: dict[Tone, Look] = {
    "plain": Look(GREY, "#e9edf1", ""),
    "good": Look("#00573f", "#dcf2e9", "✓ "),
    "info": Look("#004f7c", "#dfeffa", ""),
    "warn": Look("#674400", "#fdf0c9", "▲ "),
    "bad": Look("#ffffff", "#a32a12", "✕ "),
}
_PORTS = {"left": BLUE, "center": GREEN, "right": VERMILION}


def colour_of(name: str, number: int = 0) -> str:
    """Left and right keep their colours everywhere. Other names get the one of their number."""
    sides = (colour for port, colour in _PORTS.items() if port in name.split("_"))
    return next(sides, (GREEN, PURPLE, BLUE, VERMILION, SKY, GREY)[number % 6])


def font(pixels: int = FONT_PX, *, bold: bool = False) -> QFont:
    made = QApplication.font()
    made.setPixelSize(pixels)
    made.setBold(bold)
    return made


_SHEET = f"""
QFrame#card {{ background: {CARD}; border: 1px solid {RULE}; border-radius: 8px; }}
QFrame#card[alarm="true"] {{ border: 2px solid {TONES["bad"].fill}; }}
QFrame#card:focus {{ border: 2px solid {BLUE}; }}
QFrame#bar {{ background: {CARD}; border-bottom: 1px solid {RULE}; }}
QFrame#alarms {{ background: {TONES["bad"].fill}; }}
QPushButton {{
    background: {CARD}; border: 1px solid #b8c1ca; border-radius: 5px; padding: 5px 11px;
    outline: none;
}}
QPushButton:hover {{ background: #e9edf1; }}
QPushButton:focus {{ border: 2px solid {BLUE}; padding: 4px 10px; }}
QPushButton#main {{ background: {BLUE}; border-color: {BLUE}; color: white; }}
QPushButton#main:hover {{ background: #005f95; }}
QPushButton#main:focus {{ border-color: {INK}; }}
QPushButton:disabled, QPushButton#main:disabled {{
    background: {PAPER}; border-color: {RULE}; color: {FAINT};
}}
QLineEdit {{ background: {CARD}; border: 1px solid #b8c1ca; border-radius: 5px; padding: 4px 6px; }}
QLineEdit:focus {{ border: 2px solid {BLUE}; padding: 3px 5px; }}
QLineEdit:disabled {{ background: {PAPER}; border-color: {RULE}; }}
QComboBox {{
    background: {CARD}; border: 1px solid #b8c1ca; border-radius: 5px; padding: 5px 4px 5px 8px;
    combobox-popup: 0;
}}
QComboBox:focus {{ border: 2px solid {BLUE}; padding: 4px 3px 4px 7px; }}
QComboBox:disabled {{ background: {PAPER}; border-color: {RULE}; }}
QComboBox::drop-down {{ border: none; width: 20px; }}
QComboBox QAbstractItemView {{ background: {CARD}; selection-background-color: {BLUE}; }}
QScrollBar {{ background: #e9edf1; border: none; border-radius: 5px; }}
QScrollBar:vertical {{ width: 11px; }}
QScrollBar:horizontal {{ height: 11px; }}
QScrollBar::handle {{ background: {FAINT}; border-radius: 5px; }}
QScrollBar::handle:vertical {{ min-height: 28px; }}
QScrollBar::handle:horizontal {{ min-width: 28px; }}
QScrollBar::handle:focus {{ background: {BLUE}; }}
QScrollBar::handle:disabled {{ background: #e9edf1; }}
QScrollBar::add-line, QScrollBar::sub-line {{ width: 0; height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: none; }}
QTabBar {{ outline: none; }}
QTabBar::tab {{
    padding: 10px 16px 7px; color: {GREY}; background: transparent;
    border-bottom: 3px solid transparent;
}}
QTabBar::tab:hover {{ color: {INK}; }}
QTabBar::tab:selected {{ color: {INK}; border-bottom-color: {BLUE}; }}
QTabBar::tab:selected:focus {{ background: #eaf4fb; }}
QTabWidget::pane {{ border: none; }}
QTableView {{ background: {CARD}; border: 1px solid {RULE}; outline: none; }}
QTableView:focus {{ border: 1px solid {BLUE}; }}
QTableView::item {{ padding: 0 5px; border: none; }}
QTableView::item:selected {{ background: #cfe6f7; color: {INK}; }}
QHeaderView {{ background: {CARD}; }}
QHeaderView::section {{
    background: {CARD}; color: {GREY}; border: none; border-bottom: 1px solid {RULE};
    padding: 6px 8px;
}}
QProgressBar {{ background: {RULE}; border: none; border-radius: 4px; max-height: 8px; }}
QProgressBar::chunk {{ background: {BLUE}; border-radius: 4px; }}
QScrollArea, QScrollArea > QWidget > QWidget#inside {{ background: transparent; border: none; }}
""" + "".join(
    f'QLabel[tone="{tone}"] {{ color: {look.ink}; background: {look.fill}; border-radius: 5px; }}'
    for tone, look in TONES.items()
)


def apply(application: QApplication) -> None:
    """Always light, whatever the desktop's scheme, since the plots' colours are chosen for it."""
    if application.styleSheet() == _SHEET:
        return
    palette = QPalette(QColor(PAPER), QColor(PAPER))
    for role in (QPalette.WindowText, QPalette.Text, QPalette.ButtonText):
        palette.setColor(role, QColor(INK))
        palette.setColor(QPalette.Disabled, role, QColor(FAINT))
    palette.setColor(QPalette.Base, QColor(CARD))
    palette.setColor(QPalette.Highlight, QColor(BLUE))
    palette.setColor(QPalette.HighlightedText, QColor(CARD))
    application.setPalette(palette)
    application.setFont(font())
    application.setStyleSheet(_SHEET)
