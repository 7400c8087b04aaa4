from nonlex import fingerprints


def test_code_fingerprints_ignore_comments_and_follow_imports(tmp_path, monkeypatch):
    def fingerprint(folder, deepest):
        package = tmp_path / folder / "nonlex"
        package.mkdir(parents=True)
        (package / "a.py").write_text("def f():\n    from nonlex import b\n")
        (package / "b.py").write_text("from nonlex.c import X\n")
        (package / "c.py").write_text(deepest)
        monkeypatch.setattr(fingerprints, "_SOURCE_ROOT", package.parent)
        return fingerprints.of_code(package / "a.py")

    plain = fingerprint("plain", "X = 1\n")
    assert fingerprint("commented", '"""Docs."""\n\nX = (1)  # one\n') == plain
    assert fingerprint("changed", "X = 2\n") != plain
