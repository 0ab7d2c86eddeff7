from hpes.searching.progress import Progress, combined


def test_the_count_of_several_studies_does_not_fall_when_one_starts_rescoring():
    searched, other = Progress("a", total=50, finished=50), Progress("b", total=50, finished=10)
    assert str(combined([searched, other])) == "60/100"
    searched.begin("rerank", 6)
    assert str(searched) == "0/6"
    assert str(combined([searched, other])) == "60/106"
