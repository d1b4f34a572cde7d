def width(point):
    low, high = point["strength_ci"]
    return high - low


def test_every_followed_cue_has_a_whole_timeline_and_a_worrying_one_all_its_rows(audited):
    followed = [cue for cue in audited.summary["cues"] if cue["timeline"][-1]["followed"]]
    assert {cue["grade"] for cue in followed} == {"shortcut", "expected"}
    for cue in followed:
        assert [point["step"] for point in cue["timeline"]] == [20, 40, 60, 80, 100]
        before_last, last = cue["timeline"][-2:]
        assert (width(before_last) > 1.5 * width(last)) == cue["brief_timeline"]
        assert cue["brief_timeline"] == (cue["grade"] == "expected") == (cue["onset_step"] is None)
