import pytest

# For each row of a table that is scrolled to its end: whether all of its name is in view.
NAMES_IN_VIEW = """[...document.querySelectorAll('.scroll')].flatMap((box) => {
  box.scrollLeft = 9999;
  const { left, right } = box.getBoundingClientRect();
  return [...box.querySelectorAll('tbody th')].filter(() => box.scrollLeft).map((name) => {
    const own = name.getBoundingClientRect();
    return [name.innerText, own.left > left - 1 && own.right < left + 0.6 * (right - left)];
  });
})"""


@pytest.mark.parametrize("width", [360, 1200])
def test_the_report_shows_names_as_text_and_fits(visit, full_report, markup, width):
    tab = visit(full_report, width)
    assert tab.text("h1") == f"Report on {markup}"
    assert tab.text(".answers h3").startswith(markup)
    assert tab.text(".card b") == markup
    assert "contains audio" in tab.text("body > header")
    tab.value("document.querySelectorAll('details').forEach((each) => each.open = true)")
    assert tab.value("[...document.images].every((image) => image.naturalWidth > 0)")
    assert tab.fits()


def test_a_rows_whole_name_stays_in_view_on_a_phone(visit, full_report):
    names = visit(full_report, 360).value(NAMES_IN_VIEW)
    assert all(in_view for _, in_view in names)
    words = [name.split() for name, _ in names]
    assert ["mfcc", "selected"] in words and any(own[-2:] == ["dev", "svm"] for own in words)


def test_the_gallery_plays_one_clip_at_a_time(visit, full_report):
    tab = visit(full_report)
    for number, duration_s in ((0, 2.3), (2, 2.5)):
        tab.click(".play", number)
        tab.wait(f"player.played.length && Math.abs(player.duration - {duration_s}) < 0.09")
    assert tab.find(".play", 0).get_attribute("aria-pressed") == "false"
    tab.wait("player.paused && !document.querySelector('.playing')")
