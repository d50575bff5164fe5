"""The read-only web page: a shell over the watch's view, with no rule of its own.

`server` listens, `guard` decides who is answered, and `site` fills the templates in `pages/`.
"""
