use careen_formats::timestamped::Cursor;
use jiff::Timestamp;
use proptest::prelude::*;

/// What a server sends of `lines` to a cursor that resumes.
fn serve(lines: &[(i64, String)], cursor: &mut Cursor) -> Vec<u8> {
    let since = cursor.resume().map_or(0, Timestamp::as_millisecond);
    let stamp = |millis| Timestamp::from_millisecond(millis).unwrap();
    lines
        .iter()
        .filter(|(at, _)| *at >= since)
        .flat_map(|(at, text)| format!("{:.9} {text}\n", stamp(*at)).into_bytes())
        .collect()
}

#[test]
fn a_last_line_without_a_newline_comes_once_and_a_complaint_never() {
    let (mut cursor, mut out) = (Cursor::default(), Vec::new());
    for _ in 0..2 {
        cursor.resume();
        cursor.feed(b"unable to retrieve container logs\n2024-01-02T03:04:05.000000000+01:00 bye", &mut out);
        cursor.finish(&mut out);
    }
    assert_eq!(out, b"bye\n");
    assert!(cursor.overlaps());
    assert_eq!(cursor.take_complaint().unwrap(), "unable to retrieve container logs");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, ..crate::seeded() })]

    #[test]
    fn every_line_comes_once_wherever_streams_break(
        steps in prop::collection::vec((prop::sample::select(&[0, 0, -3, 400, 5000][..]), prop::sample::select(&[0, 1, 1, 1, 2, 150_000][..])), 1..20),
        cuts in prop::collection::vec(any::<prop::sample::Index>(), 0..5),
        chunk in 7..90_000usize,
    ) {
        let mut now = 1_000_000;
        let lines: Vec<_> = steps.iter().map(|&(step, length)| { now += step; (now, "x".repeat(length)) }).collect();
        let (mut cursor, mut out) = (Cursor::default(), Vec::new());
        for cut in cuts.iter().map(Some).chain([None]) {
            let stream = serve(&lines, &mut cursor);
            let end = cut.map_or(stream.len(), |cut| cut.index(stream.len()));
            stream[..end].chunks(chunk).for_each(|bytes| cursor.feed(bytes, &mut out));
        }
        let expected: String = lines.iter().map(|(_, text)| format!("{text}\n")).collect();
        prop_assert!(out == expected.as_bytes());
    }
}
