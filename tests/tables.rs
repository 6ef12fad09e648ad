//! RFC 0010: tables on disk become examples.

use std::path::PathBuf;

use proptest::prelude::*;
use scull::data::{
    Corpus, Encoder, Examples, Kind, Labels, Options, Reader, Reading, Result, Schema, Table, Task,
    Writer,
};
use scull::formats::Archive;
use tempfile::TempDir;

use crate::common::cases;

fn save(bytes: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("rows.csv");
    std::fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn read(bytes: impl AsRef<[u8]>, expected: &[&str]) -> Result<Table> {
    let (_folder, path) = save(bytes);
    Table::read(&[path], expected)
}

fn infer(bytes: impl AsRef<[u8]>, options: &Options) -> Result<Schema> {
    Schema::infer(&read(bytes, &[&options.label])?, options)
}

/// Fits an encoder to a file whose label is `y`, and encodes that file.
fn fit(bytes: impl AsRef<[u8]>) -> Result<(Encoder, Examples, Labels)> {
    let table = read(bytes, &["y"])?;
    let schema = Schema::infer(&table, &Options::new("y"))?;
    let encoder = Encoder::fit(&table, &schema)?;
    let examples = encoder.encode(&table)?;
    Ok((encoder, examples, schema.target.encode(&table)?))
}

fn encode(encoder: &Encoder, text: &str) -> Result<Examples> {
    encoder.encode(&read(text, &encoder.columns())?)
}

fn generate(header: &str, rows: usize, row: impl Fn(usize) -> String) -> String {
    let lines = std::iter::once(header.to_string()).chain((0..rows).map(row));
    lines.map(|line| line + "\n").collect()
}

fn with_labels(labels: &[&str]) -> String {
    generate("x,y", labels.len(), |i| format!("{},{}", i % 2, labels[i]))
}

fn names(names: &[&str]) -> Vec<String> {
    names.iter().map(ToString::to_string).collect()
}

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(result: Result<T>, parts: &[&str]) {
    let message = result.unwrap_err().to_string();
    for part in parts {
        assert!(message.contains(part), "{message:?} lacks {part:?}");
    }
}

#[test]
fn the_label_picks_the_task() {
    let cases: [(&[&str], _, _, &[&str]); 6] = [
        (&["0", "1", "1.0"], None, Task::Binary, &["0", "1"]),
        (&["Yes", "no", "yes"], None, Task::Binary, &["no", "Yes"]),
        (&["c", "a", "b"], None, Task::Multiclass, &["a", "b", "c"]),
        (&["10", "9", "2"], None, Task::Regression, &[]),
        (
            &["10", "9", "2"],
            Some(Task::Multiclass),
            Task::Multiclass,
            &["2", "9", "10"],
        ),
        (
            &["0", "1", "1"],
            Some(Task::Regression),
            Task::Regression,
            &[],
        ),
    ];
    for (labels, task, expected, classes) in cases {
        let options = Options {
            task,
            ..Options::new("y")
        };
        let target = infer(with_labels(labels), &options).unwrap().target;
        assert_eq!(
            (target.task(), target.classes()),
            (expected, &names(classes)[..])
        );
    }
}

#[test]
fn the_positive_class_follows_the_rules() {
    let cases: [(&[&str], _, _); 6] = [
        (&["1", "1", "-1"], None, "1"),
        (&["TRUE", "TRUE", "FALSE"], None, "TRUE"),
        (&["yes", "yes", "no"], None, "yes"),
        (&["ham", "fraud", "ham"], None, "fraud"),
        (&["b", "a"], None, "b"),
        (&["ham", "fraud", "ham"], Some("Ham"), "ham"),
    ];
    for (labels, positive, expected) in cases {
        let positive = positive.map(String::from);
        let options = Options {
            positive,
            ..Options::new("y")
        };
        let target = infer(with_labels(labels), &options).unwrap().target;
        assert_eq!(target.classes()[1], expected);
    }
}

fn every_kind() -> String {
    let header = "row,gappy,same,blank,token,price,user,city,doors,review,y";
    generate(header, 1000, |i| {
        let (gappy, token, price) = (i * 3 + i % 2, i * 7919, i * 37 % 1000);
        let (user, city, doors) = (i * 7 % 300, i % 9, ["2", "3", "4", "5more"][i % 4]);
        let y = i % 2;
        format!("{i},{gappy},k,,t{token:x},{price}.5,{user},New c{city},{doors},it was w{i} ok,{y}")
    })
}

fn kinds(options: &Options) -> Vec<Kind> {
    let schema = infer(every_kind(), options).unwrap();
    schema.features.iter().map(|feature| feature.kind).collect()
}

#[test]
fn kinds_follow_the_rules() {
    use Kind::*;
    let found = kinds(&Options::new("y"));
    assert_eq!(found[..5], [Dropped; 5]);
    assert_eq!(found[5..], [Number, Ids, Category, Category, Text]);
}

#[test]
fn numbers_with_units_are_pointed_out() {
    let text = generate("cost,share,mass,code,y", 40, |i| {
        format!("\"-$1,{i:03}.50\",{}%,{i}.5 kg,A{},{}", i % 7, i % 5, i % 2)
    });
    let features = infer(text, &Options::new("y")).unwrap().features;
    let pointed_out = features
        .iter()
        .map(|f| f.reason.contains("remove the unit"));
    assert_eq!(pointed_out.collect::<Vec<_>>(), [true, true, true, false]);
}

#[test]
fn options_override_kinds() {
    use Kind::*;
    let options = Options {
        number: names(&["row", "User"]),
        category: names(&["price"]),
        text: names(&["token"]),
        ignore: names(&["review"]),
        ..Options::new("y")
    };
    let found = kinds(&options);
    assert_eq!(found[..5], [Number, Dropped, Dropped, Dropped, Text]);
    assert_eq!(found[5..], [Category, Number, Category, Category, Dropped]);
}

#[test]
fn impossible_options_are_refused() {
    let refused = |change: fn(&mut Options), parts: &[&str]| {
        let mut options = Options::new("y");
        change(&mut options);
        assert_fails(infer("x,y\nu,a\nv,b\nu,c\n", &options), parts);
    };
    refused(
        |o| o.label = "z".into(),
        &["no column \"z\"", "\"x\", \"y\""],
    );
    refused(|o| o.text = names(&["z"]), &["no column \"z\""]);
    refused(|o| o.ignore = names(&["x"]), &["no column is left"]);
    refused(|o| o.text = names(&["y"]), &["\"y\"", "two roles"]);
    refused(
        |o| (o.text, o.ignore) = (names(&["x"]), names(&["X"])),
        &["two roles"],
    );
    refused(
        |o| o.number = names(&["x"]),
        &["line 2", "\"u\" is not a number"],
    );
    refused(|o| o.task = Some(Task::Binary), &["3 values"]);
    refused(
        |o| o.task = Some(Task::Regression),
        &["line 2", "\"a\" is not a number"],
    );
    refused(|o| o.positive = Some("a".into()), &["--positive", "binary"]);
    assert_fails(fit("x,y\n1,a\n2,a\n"), &["only one value"]);
    let options = Options {
        positive: Some("c".into()),
        ..Options::new("y")
    };
    assert_fails(infer("x,y\n1,a\n2,b\n", &options), &["--positive \"c\""]);
}

#[test]
fn columns_match_by_name() {
    let (encoder, examples, _) = fit("unit_price,town,y\n1,a,0\n2,b,1\n").unwrap();
    let moved = encode(&encoder, "Town,extra,Unit Price\na,7,1\nb,8,2\n");
    assert_eq!(moved.unwrap(), examples);
    assert_fails(
        encode(&encoder, "town,y\na,0\n"),
        &["rows.csv", "no column \"unit_price\""],
    );
    assert_fails(
        encode(&encoder, "town,town,unit_price\na,b,1\n"),
        &["two columns", "\"town\""],
    );

    let (encoder, examples, _) = fit("x,X,y\n1,a,0\n2,b,1\n").unwrap();
    assert_eq!(encode(&encoder, "X,x\na,1\nb,2\n").unwrap(), examples);
}

#[test]
fn several_files_make_one_table() {
    let (encoder, whole, _) = fit("a,b,y\n1.5,u,0\n2.5,v,1\n3.5,u,1\n").unwrap();
    let (_first_folder, first) = save("a,b,y\n1.5,u,0\n");
    let joined = |text: &str| {
        let (_folder, second) = save(text);
        let result = Table::read(&[&first, &second], &["y"]).and_then(|t| encoder.encode(&t));
        (result, second.display().to_string())
    };
    assert_eq!(joined("y;B;A\n1;v;2,5\n1;u;3,5\n").0.unwrap(), whole);
    let (result, path) = joined("a,y\n1,0\n");
    assert_fails(result, &[&path, "no column \"b\""]);
    let (result, path) = joined("a,b,y\n1,u,0\nten,u,0\n");
    assert_fails(result, &[&path, "line 3"]);
}

#[test]
fn missing_and_unseen_values_have_rows() {
    let (encoder, ..) = fit("n,c,y\n1,a,0\n2,b,1\n").unwrap();
    let examples = encode(&encoder, "n,c\nNA,?\n,new\nNaN,other\n1,a\n").unwrap();
    let fields = encoder.layout().fields;
    let (n, c) = (fields[0].rows.start, fields[1].rows.start);
    assert_eq!(examples.ids, [n, c, n, c + 1, n, c + 1, n + 1, c + 2]);
    assert_eq!(examples.numbers[..6], [0.0; 6]);
    let gaps: Vec<_> = examples
        .gaps
        .iter()
        .map(|g| (&*g.column, g.missing, g.unseen))
        .collect();
    assert_eq!(gaps, [("n", 3, 0), ("c", 1, 2)]);
}

#[test]
fn unseen_labels_are_not_classes() {
    let later = read("y\nB\nz\n", &["y"]).unwrap();
    let labels = |seen: &[&str]| {
        infer(with_labels(seen), &Options::new("y"))?
            .target
            .encode(&later)
    };
    assert_eq!(
        labels(&["a", "b", "c"]).unwrap(),
        Labels::Classes(vec![Some(1), None])
    );
    assert_fails(labels(&["a", "b"]), &["line 3", "\"z\""]);
}

#[test]
fn large_ids_stay_distinct() {
    for first in [1u64 << 24, 1 << 60] {
        let text = generate("id,y", 900, |i| {
            format!("{},{}", first + i as u64 % 300, i % 2)
        });
        let (encoder, examples, _) = fit(text).unwrap();
        let fields = encoder.layout().fields;
        let field = fields.iter().position(|f| f.kind == Kind::Ids).unwrap();
        let ids = examples.ids.chunks(fields.len()).map(|row| row[field]);
        assert_eq!(ids.collect::<std::collections::BTreeSet<_>>().len(), 300);
    }
}

#[test]
fn spellings_of_a_value_share_a_row() {
    let (encoder, examples, _) = fit("c,y\nCafé,0\n0104,1\nabc,0\n1e5,1\n").unwrap();
    let respelt = encode(&encoder, "c\nCAFE\u{301}\n104.0\n ａｂｃ \n1E5\n").unwrap();
    assert_eq!(respelt, examples);
    assert_eq!(encode(&encoder, "c\n100000\n").unwrap().gaps[0].unseen, 1);

    let letters: Vec<char> = ('a'..='z').chain('A'..='Z').collect();
    let text = generate("c,y", 208, |i| format!("{},{}", letters[i % 52], i % 2));
    assert_eq!(fit(text).unwrap().0.layout().fields[0].rows.len(), 2 + 52);
}

#[test]
fn bins_keep_order() {
    let value = |i: usize| i.saturating_sub(18_000) as f64 / 4.0;
    let text = generate("x,y", 20_000, |i| format!("{},{}", value(i), i % 2));
    let (encoder, examples, _) = fit(text).unwrap();
    let layout = encoder.layout();
    let bins = layout.fields[0].rows.len() - 1;
    assert!((250..=256).contains(&bins), "{bins} bins");
    assert!(examples.ids.iter().step_by(layout.fields.len()).is_sorted());
    assert!(examples.numbers.iter().step_by(layout.numbers).is_sorted());
}

#[test]
fn extreme_numbers_stay_finite() {
    let (encoder, seen, _) = fit("x,y\n1e308,0\n-inf,1\n1e-320,0\n1.7e308,1\n").unwrap();
    let later = encode(&encoder, "x\ninf\n-1e308\n0\n").unwrap();
    assert!(
        seen.numbers
            .iter()
            .chain(&later.numbers)
            .all(|x| x.abs() <= 10.0)
    );
    assert_fails(fit("x,y\n1,1\n2,inf\n3,2\n"), &["line 3", "\"inf\""]);
}

#[test]
fn text_becomes_weighted_bags() {
    let text = "t,y\nthe card is lost,0\nthe card was found,1\n我的卡丢了,0\nмоя карта здесь,1\n";
    let (encoder, seen, _) = fit(text).unwrap();
    let buckets = encoder.layout().texts[0];
    for row in 0..4 {
        let (ids, weights) = seen.texts[0].get(row);
        assert!(ids.is_sorted_by(|a, b| a < b) && ids.iter().all(|&id| (id as usize) < buckets));
        let square: f32 = weights.iter().map(|w| w * w).sum();
        assert!(
            (square - 2.0).abs() < 1e-4,
            "two groups of unit length, not {square}"
        );
    }

    let later = encode(&encoder, "t\nThe  CARD is lost\nNA\nzzzz\n卡\ncard lost\n").unwrap();
    let bags = &later.texts[0];
    assert_eq!(bags.get(0), seen.texts[0].get(0));
    assert_eq!([1, 2, 3].map(|row| bags.get(row).0.len()), [0, 0, 1]);
    assert_eq!((later.gaps[0].missing, later.gaps[0].unseen), (1, 1));
    // "card" is in two texts and "lost" in one, so the n-grams of "lost" weigh more.
    let (ids, weights) = bags.get(4);
    let total = |common: bool| -> f32 {
        let is_common = |id: &u32| seen.texts[0].get(1).0.contains(id);
        let chosen = ids
            .iter()
            .zip(weights)
            .filter(|(id, _)| is_common(id) == common);
        chosen.map(|(_, weight)| weight).sum()
    };
    assert!(total(false) > total(true));
}

const CLEAN: &str = "size,town,y\n1234.5,Köln,a\n2.25,Bonn,b\n1000000,Köln,b\n7,Ulm,a\n";

#[test]
fn saved_forms_read_alike() {
    let (_, examples, labels) = fit(CLEAN).unwrap();
    let semicolons = CLEAN.replace(',', ";");
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.trim_end().to_string(),
        CLEAN.replace('\n', "\n\n  \n,,\n"),
        CLEAN.replace('\n', ",\n"),
        CLEAN.replace(',', ", ").replace("Ulm", "\"Ulm\""),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', "|"),
        CLEAN
            .replace("1234.5", "\"1,234.5\"")
            .replace("1000000", "\"1,000,000\""),
        CLEAN
            .replace("1234.5", "\"1234,5\"")
            .replace("2.25", "\"2,25\""),
        CLEAN.replace("size,town,y", "Size,TOWN,Y "),
        format!("Sales by town\n\n{CLEAN}"),
        format!("Sales,,\n,,\n{CLEAN}"),
        format!("sep=;\n{semicolons}"),
        semicolons.replace('.', ","),
        semicolons
            .replace('.', ",")
            .replace("1234", "1.234")
            .replace("1000000", "1.000.000"),
        semicolons.replace('.', ",").replace("1234", "1\u{a0}234"),
        semicolons,
    ];
    let utf16 = format!("\u{feff}{CLEAN}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for bytes in texts.map(String::into_bytes).into_iter().chain([utf16]) {
        let form = String::from_utf8_lossy(&bytes);
        let (_, found, found_labels) = fit(&bytes).unwrap_or_else(|e| panic!("{form:?}: {e}"));
        assert_eq!((&found, &found_labels), (&examples, &labels), "{form:?}");
    }
    let notes = read("Title\nx;y\n1,5;a\n2,5;\"b\nc\"\n", &["y"])
        .unwrap()
        .notes()
        .join("\n");
    for part in ["above the header", "decimal comma", "line 4"] {
        assert!(notes.contains(part), "{notes:?} lacks {part:?}");
    }
}

#[test]
fn separators_in_text_do_not_mislead() {
    let text = generate("genres,y", 40, |i| {
        format!("a|b;c|d;e|{} f,{}", i % 3, i % 2)
    });
    let (encoder, examples, _) = fit(text).unwrap();
    assert_eq!(encoder.layout().fields[0].rows.len(), 2 + 3);
    let later = encode(&encoder, "genres\na|b;c|d;e|0 f\na|b;c|d;e|1 f\n").unwrap();
    assert_eq!(later.ids, examples.ids[..2]);
}

#[test]
fn errors_name_the_place() {
    let good = generate("x,note,y", 40, |i| {
        format!("{}.5,n{},{}", i * 7 % 40, i % 3, i % 2)
    });
    let cases: [(&[u8], &[&str]); 8] = [
        (
            b"ten,n,0\n",
            &["column \"x\"", "\"ten\" is not a number", "--category"],
        ),
        (b"1,n,\n", &["column \"y\"", "label is missing"]),
        (b"1,n\n", &["column \"y\"", "2 cells", "3"]),
        (b"1,n,0,9\n", &["column 4", "4 cells", "3"]),
        (b"1,caf\xe9,0\n", &["column \"note\"", "UTF-8"]),
        (b"1,n,\"0\n2,n,1\n", &["column \"y\"", "quote"]),
        (b"1,\"n,0\n2,n,1\n", &["column \"note\"", "quote"]),
        (b"x,note,y\n", &["repeats the header"]),
    ];
    for end in ["\n", "\r\n", "\r"] {
        let before = format!("{good}1,\"two\nlines\",1\n\n").replace('\n', end);
        for (row, parts) in cases {
            let bytes = [before.as_bytes(), row].concat();
            assert_fails(fit(bytes), &[parts, &["rows.csv, line 45"]].concat());
        }
    }
    assert_fails(fit(""), &["rows.csv", "empty"]);
    assert_fails(fit("x,y\n"), &["rows.csv", "no rows"]);
    assert_fails(
        fit(b"PK\x03\x04\x00\x00\xff\n"),
        &["rows.csv", "not CSV text"],
    );
    assert_fails(Table::read(&["absent.csv"], &["y"]), &["absent.csv"]);
}

fn table_like_bytes() -> impl Strategy<Value = Vec<u8>> {
    let pieces = [
        ",", ",", "\n", "\n", "\r", "\"", ";", "1", "0", ".", "e9", "-", "y", "a b ", "é",
    ];
    let piece = prop_oneof![
        40 => prop::sample::select(pieces.to_vec()).prop_map(|piece| piece.as_bytes().to_vec()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    let cell = "[-01.,e ?é\"]{0,5}";
    let row = (cell, "[01ab]").prop_map(|(x, y)| format!("{x};{y}\n").into_bytes());
    prop_oneof![
        prop::collection::vec(piece, 0..40),
        prop::collection::vec(row, 0..30)
    ]
    .prop_map(|pieces| pieces.concat())
}

#[test]
fn no_input_panics() {
    let header = prop::sample::select(vec!["", "x,y\n", "x;y\n"]);
    proptest!(cases(256), |(header in header, body in table_like_bytes())| {
        if let Ok((encoder, examples, _)) = fit([header.as_bytes(), &body].concat()) {
            let fields = encoder.layout().fields;
            prop_assert_eq!(examples.ids.len(), examples.rows * fields.len());
            for (id, field) in examples.ids.iter().zip(fields.iter().cycle()) {
                prop_assert!(field.rows.contains(id));
            }
            prop_assert!(examples.numbers.iter().all(|x| x.is_finite()));
        }
    });
}

#[test]
fn blocks_hold_the_rows_that_one_parser_finds() {
    let cell = prop_oneof![4 => "[a1é]{0,40}", 1 => "\"([a,\n]|\"\"){0,6}\"|\"([a,]|\"\"){0,6}\"a", 1 => "a[a\"]{0,3}"];
    let rows = prop::collection::vec((cell.clone(), cell, "\n{1,2}"), 1..40);
    proptest!(cases(128), |(rows in rows, lines in 1..4usize)| {
        let rows = rows.iter().map(|(x, y, end)| format!("{x},k,{y}{end}"));
        let text = format!("x,k,y\n{}", String::from_iter(rows));
        let records = csv::Reader::from_reader(text.as_bytes()).into_records();
        let expected: Vec<_> = records.map(|row| row.unwrap()[2].trim().to_owned()).collect();
        let (_folder, path) = save(&text);
        let mut reader = Reader::open(&path, &["y"]).unwrap();
        let mut found = Vec::new();
        while let Some(table) = reader.next_table(lines).unwrap() {
            found.extend(table.cells("y").unwrap().map(String::from));
        }
        prop_assert_eq!(&found, &expected);
        let whole = Table::read(&[&path], &["y"]).unwrap();
        prop_assert!(whole.cells("y").unwrap().eq(&expected));
    });
}

#[test]
fn windows_hold_each_row_once_and_notice_a_change() {
    let text = generate("x,y", 9000, |i| format!("{i},{}", i / 4500));
    let (_folder, path) = save(&text);
    let reading = Reading {
        window: Some(4096),
        ..Reading::default()
    };
    let (_, windows) = Corpus::open(&[&path], &["y"], &reading)
        .unwrap()
        .into_parts();
    let mut all = Vec::new();
    for window in 0..windows.count() {
        let start = all.len();
        for table in windows.tables(window) {
            all.extend(
                table
                    .unwrap()
                    .cells("x")
                    .unwrap()
                    .map(|x| x.parse::<usize>().unwrap()),
            );
        }
        let early = all[start..].iter().filter(|&&x| x < 4500).count();
        assert!(
            (2 * early).abs_diff(all.len() - start) < 30,
            "window {window}"
        );
    }
    all.sort_unstable();
    assert!(windows.count() > 8 && all.into_iter().eq(0..9000));

    std::fs::write(&path, text.replace("7777,1", "7777,0")).unwrap();
    assert_fails(
        windows.all_tables().collect::<Result<Vec<_>>>(),
        &["rows.csv", "changed"],
    );
}

#[test]
fn threads_read_what_one_reads() {
    let read = |text: &str, threads| {
        let (_folder, path) = save(text);
        let reading = Reading {
            window: Some(4096),
            threads: Some(threads),
            ..Reading::default()
        };
        let corpus = Corpus::open(&[&path], &["y"], &reading)?;
        let schema = corpus.schema(&Options::new("y"))?.to_string();
        let (windows, mut rows) = (corpus.into_parts().1, Vec::new());
        for table in windows.all_tables() {
            let table = table?;
            for (row, cell) in table.cells("x")?.enumerate() {
                rows.push((cell.to_owned(), table.place("x", row)?.line));
            }
        }
        Ok((schema, windows.checksum(), windows.count(), rows))
    };
    let cells: [fn(usize) -> String; 5] = [
        |i| format!("{}", i % 50),
        |i| format!("{:8}", i % 50),
        // Most line ends lie inside quotes, and the lines there look like rows.
        |i| format!("\"{}1\"", "1,0\n".repeat(i % 9)),
        |i| format!("\"\n{}\"\"\n\"", i % 7),
        |i| "a".repeat(if i == 1000 { 90_000 } else { i % 5 }),
    ];
    for cell in cells {
        let text = generate("x,y", 6000, |i| format!("{},{}", cell(i), i % 2));
        let (early, late) = text.split_at(text.len() * 5 / 8);
        let mixed = [early, &late.replace('\n', "\r\n")].concat();
        let expected: Result<_> = read(&text, 1);
        let expected = expected.unwrap();
        assert_eq!(expected.3.len(), 6000);
        for (text, threads) in [(&*text, 2), (&text, 3), (text.trim_end(), 4), (&mixed, 4)] {
            assert!(read(text, threads).unwrap() == expected, "{:?}", cell(8));
        }
    }
    let text = generate("x,y", 9000, |i| format!("{},{}", i % 50, i % 2));
    let long = format!("{text}\"{}", "a".repeat(17 << 20));
    assert_fails(read(&long, 4), &["line 9002"]);
    // The limit may not depend on where a read happens to end.
    let long = format!("{text}{},0\n1,1\n", "a".repeat((16 << 20) + 100));
    for threads in [1, 4] {
        assert_fails(read(&long, threads).map(|_| ()), &["line 9002", "16 MiB"]);
    }

    let names = Vec::from_iter((0..40).map(|column| format!("c{column}")));
    let text = generate(&format!("{},y", names.join(",")), 4000, |i| {
        let cell = |column| {
            if i == column && column >= 20 {
                "oops".into()
            } else {
                i.to_string()
            }
        };
        format!("{},{}", Vec::from_iter((0..40).map(cell)).join(","), i % 2)
    });
    let (_folder, path) = save(text);
    let reading = Reading {
        threads: Some(4),
        ..Reading::default()
    };
    let corpus = Corpus::open(&[&path], &["y"], &reading).unwrap();
    assert_fails(corpus.schema(&Options::new("y")), &["c20", "oops"]);
}

#[test]
fn a_file_and_single_rows_encode_alike() {
    let text = generate("n,id,word,kind,y", 9000, |i| {
        format!(
            "{},{},w{},{},{}",
            i * 7 % 199,
            i * 13 % 999,
            i * 11 % 997,
            ["a", "z9", "9", "Az", "azazazaz", "azazazaza", "é"][i / 2 % 7],
            i % 2
        )
    });
    let (_folder, path) = save(text);
    let reading = Reading {
        window: Some(8192),
        ..Reading::default()
    };
    let corpus = Corpus::open(&[&path], &["y"], &reading).unwrap();
    let encoder =
        Encoder::fit(corpus.sample(), &corpus.schema(&Options::new("y")).unwrap()).unwrap();
    assert_eq!((encoder.layout().keys, encoder.layout().numbers), (2, 4));

    let number = "[0-9]{0,3}|[0-9]{7,9}|0[0-9]|-[0-9]|[0-9]\\.0|nan|na";
    let word = "[09azn]{0,9}|[/:`{09azAZ é]{1,4}|na|nan|null";
    let kind = "[aAz09é]{0,2}|(az){4}a?|9\\.0|na";
    proptest!(cases(64), |(rows in prop::collection::vec((number, number, word, kind), 1..150))| {
        let mut single = Writer::new(&encoder, 0);
        let mut text = "n,id,word,kind,y\n".to_owned();
        for (n, id, word, kind) in &rows {
            single.push_row(&[n, id, word, kind]).unwrap();
            text += &format!("{n},{id},{word},{kind},0\n");
        }
        prop_assert_eq!(encode(&encoder, &text).unwrap(), single.finish());
    });
}

#[test]
fn the_first_bad_cell_of_a_file_is_the_one_named() {
    let (encoder, ..) = fit(generate("a,b,y", 50, |i| {
        format!("{i}.5,{}.5,{}", i * 7 % 50, i % 2)
    }))
    .unwrap();
    let text = generate("a,b,y", 200, |i| match i {
        70 => "1,early,0".into(),
        75 => "late,1,0".into(),
        _ => "1,1,0".into(),
    });
    let message = encode(&encoder, &text).unwrap_err().to_string();
    assert!(
        message.contains("early") && message.contains("72"),
        "{message}"
    );
}

#[test]
fn refused_rows_leave_no_gaps() {
    let (encoder, ..) = fit(generate("a,b,y", 50, |i| {
        format!("{i}.5,{}.5,{}", i * 7 % 50, i % 2)
    }))
    .unwrap();
    let (_folder, path) = save("a,b,y\n,bad,0\n,1,0\n");
    let mut writer = Writer::new(&encoder, 0);
    assert!(
        writer
            .push_table(&scull::data::Table::read(&[path], &[]).unwrap())
            .is_err()
    );
    assert!(writer.push_row(&["", "bad"]).is_err());
    assert_eq!(writer.gaps(&[]), []);
}

#[test]
fn pieces_equal_the_whole() {
    let (encoder, whole, _) = fit(every_kind()).unwrap();
    let in_pieces = |text: String| {
        let (_folder, path) = save(text);
        let mut reader = Reader::open(path, &encoder.columns()).unwrap();
        let mut ids = Vec::new();
        while let Some(table) = reader.next_table(300).unwrap() {
            assert!(table.rows() <= 300);
            ids.extend(encoder.encode(&table).unwrap().ids);
        }
        ids
    };
    assert_eq!(in_pieces(every_kind()), whole.ids);
    // A row of empty cells keeps its place, so that results line up with the file.
    let missing: Vec<u32> = encoder
        .layout()
        .fields
        .iter()
        .map(|f| f.rows.start)
        .collect();
    assert_eq!(
        in_pieces(every_kind() + ",,,,,,,,,,\n\n"),
        [whole.ids, missing].concat()
    );
}

#[test]
fn encoders_are_repeatable() {
    let (encoder, examples, _) = fit(every_kind()).unwrap();
    let [saved, again] = [encoder, fit(every_kind()).unwrap().0].map(|encoder| {
        let mut archive = Archive::default();
        encoder.store(&mut archive).unwrap();
        archive
    });
    assert!(saved.metadata == again.metadata && saved.tensors == again.tensors);
    let restored = Encoder::restore(&saved).unwrap();
    assert_eq!(encode(&restored, &every_kind()).unwrap(), examples);
}

#[test]
fn messages_are_plain_text() {
    let text = "\u{1b}[2Jx,y\n\u{1b}[31m,\u{7}a\nb,b\nb,b\n";
    let printed = infer(text, &Options::new("y")).unwrap().to_string();
    let options = Options {
        number: names(&["\u{1b}[2Jx"]),
        ..Options::new("y")
    };
    let error = infer(text, &options).unwrap_err().to_string();
    for message in [printed, error] {
        assert!(message.contains("[2Jx"));
        assert!(
            !message.chars().any(|c| c.is_control() && c != '\n'),
            "{message:?}"
        );
    }
}

/// The kind of a column `x` with these numbers, beside a label that `label` draws for each.
fn kind_of(numbers: &[usize], label: fn(usize, f64) -> String) -> Kind {
    let text = generate("x,other,y", numbers.len(), |i| {
        let y = label(numbers[i], draw(i + 1_000_000));
        format!("{},c{},{y}", numbers[i], i % 2)
    });
    infer(text, &Options::new("y")).unwrap().features[0].kind
}

/// From 0 to 1, and the same for the same `key`.
fn draw(key: usize) -> f64 {
    // The first draws of neighbouring seeds are not independent.
    fastrand::Rng::with_seed(key as u64).fork().f64()
}

#[test]
fn numbers_whose_order_means_nothing_are_ids() {
    for (values, rows, step) in [(200, 2000, 401), (100, 2000, 1), (2000, 3000, 37)] {
        let numbers = Vec::from_iter((0..rows).map(|i| (draw(i) * values as f64) as usize * step));
        let by_id: [fn(usize, f64) -> String; 3] = [
            |x, noise| (2.0 * draw(x + 5000) + noise > 1.5).to_string(),
            |x, noise| format!("c{:.0}", 4.0 * draw(x + 5000) + noise),
            |x, noise| (draw(x + 5000) + noise).to_string(),
        ];
        for label in by_id {
            assert_eq!(kind_of(&numbers, label), Kind::Ids, "{values}");
        }
        let by_size: [fn(usize, f64) -> String; 3] = [
            |_, noise| (noise > 0.5).to_string(),
            |x, noise| ((x as f64).ln_1p() * noise > 3.0).to_string(),
            |x, _| (3 * x).to_string(),
        ];
        for label in by_size {
            assert_eq!(kind_of(&numbers, label), Kind::Number, "{values}");
        }
    }
}

#[test]
fn row_numbers_are_known_in_any_order() {
    let kind = |numbers: &[usize]| kind_of(numbers, |_, noise| (noise > 0.5).to_string());
    for step in [1, 1000] {
        let mut repeated = Vec::from_iter((0..2000).map(|row| row * step));
        repeated.insert(700, repeated[700]);
        assert_eq!(kind(&repeated), Kind::Dropped);
    }
    let mut shuffled = Vec::from_iter(0..10_000);
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    for rows in [2000, 10_000] {
        assert_eq!(kind(&shuffled[..rows]), Kind::Dropped);
    }
    // Quantities repeat by chance, unless their range is far wider than their count.
    for range in [1e4, 1e6, 1e9] {
        let drawn = Vec::from_iter((0..2000).map(|row| (draw(row) * range) as usize));
        assert_eq!(kind(&drawn), Kind::Number);
    }
}

#[test]
fn a_stray_quote_joins_no_rows() {
    let text = "text\ty\nfine\ta\n\"opens\tb\nlost\ta\na 5\" screen\tb\nfine\tb\n";
    assert_fails(read(text, &["y"]), &["rows.csv, line 3", "line 5", "quote"]);
    let sound = "text\ty\n\"two\nlines\" \ta\n\"one\" line\tb\n";
    assert_eq!(read(sound, &["y"]).unwrap().rows(), 2);
}

#[test]
fn classes_are_never_merged_in_silence() {
    let schema = |labels: &[&str]| infer(with_labels(labels), &Options::new("y")).unwrap();
    let keys = schema(&["C", "c", "D", "d"].repeat(20));
    assert_eq!(keys.target.classes(), ["C", "D", "c", "d"]);
    assert_eq!(schema(&["A", "a"].repeat(20)).target.task(), Task::Binary);

    let slip = schema(&[["cat", "dog", "eel"].repeat(20), vec!["Dog"]].concat());
    assert_eq!(slip.target.classes().len(), 3);
    assert!(slip.to_string().contains("\"Dog\" is read as \"dog\""));
    let answers = schema(&["yes", "no", "Yes", "No"].repeat(20));
    assert_eq!(answers.target.task(), Task::Binary);
    assert!(answers.to_string().contains("\"Yes\" is read as \"yes\""));
}

#[test]
fn a_class_may_be_named_na() {
    let text = with_labels(&["EU", "NA", "APAC"]);
    let parts = ["line 3", "\"NA\"", "--task multiclass"];
    assert_fails(infer(&text, &Options::new("y")), &parts);
    let options = Options {
        task: Some(Task::Multiclass),
        ..Options::new("y")
    };
    let target = infer(&text, &options).unwrap().target;
    assert_eq!(target.classes(), ["APAC", "EU", "NA"]);
    let labels = |text| target.encode(&read(text, &["y"])?);
    assert_eq!(labels("y\nNA\n").unwrap(), Labels::Classes(vec![Some(2)]));
    assert_fails(labels("y\n?\n"), &["missing"]);
    for labels in [["EU", "", "APAC"], ["1", "NA", "2"]] {
        assert_fails(infer(with_labels(&labels), &options), &["missing"]);
    }
}
