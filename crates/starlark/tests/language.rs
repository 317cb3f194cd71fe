//! The language, through the interface that an embedder uses.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use careen_starlark::{Embedder, Globals, MAX_NESTING, Result, STACK_SIZE, Thread};

/// Printing interrupts the program, and every module is the same one.
struct Application(Arc<AtomicBool>);

impl Embedder for Application {
    fn load(&self, thread: &mut Thread<'_>, module: &str) -> Result<Globals> {
        thread.exec(module, b"ports = [80]; deep = {1: ([{}],)}\ndef broken():\n  return 1 // 0\n", &|_| None)
    }

    fn print(&self, _: &str) {
        self.0.store(true, Ordering::Relaxed);
    }
}

/// The `repr` of `x` after the program has run, or the error.
fn run_here(program: &[u8]) -> String {
    let application = Application(Arc::default());
    match Thread::new(&application, application.0.clone()).exec("main", program, &|_| None) {
        Ok(globals) => format!("{:?}", globals.get("x").cloned().unwrap_or_default()),
        Err(error) => error.to_string(),
    }
}

fn on_big_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    let builder = std::thread::Builder::new().stack_size(STACK_SIZE);
    std::thread::scope(|scope| builder.spawn_scoped(scope, work).expect("a thread").join().expect("no panic"))
}

fn run(program: &str) -> String {
    on_big_stack(|| run_here(program.as_bytes()))
}

#[track_caller]
fn fails(program: &str, expected: &str) {
    let outcome = run(program);
    assert!(outcome.contains(expected), "want {expected:?} in:\n{outcome}");
}

#[test]
fn expressions_have_the_values_that_the_dialect_gives_them() {
    for (expression, expected) in [
        ("len('é'), 'é'[:1]", r#"(2, "\xc3")"#),
        ("str(['a', None, (1,)])", r#""[\"a\", None, (1,)]""#),
        ("1 << 70, -7 // 2, -7 % 2, 7 / 2, 1e6, 1e5", "(1180591620717411303424, -4, 1, 3.5, 1e+06, 100000.0)"),
        ("9223372036854775807 + 1 - 1 == 9223372036854775807", "True"),
        ("{1: 'a', 2: 'b'} | {1.0: 'c'}", r#"{1: "c", 2: "b"}"#),
        ("set([3, 1, 2]) - set([1]), set([1, 2, 3]) & set([2, 1])", "(set([3, 2]), set([2, 1]))"),
        ("'%s=%d %r' % ('a', 2.5, 'b') + '{1}{0}{z}'.format(1, 2, z=3)", r#""a=2 \"b\"213""#),
        ("' a  b c '.rsplit(None, 1), 'a,b,c'.split(',', 1)", r#"([" a  b", "c"], ["a", "b,c"])"#),
        ("sorted(['bb', 'a', 'cc'], key=len, reverse=True)", r#"["bb", "cc", "a"]"#),
        ("[(a, b) for a in range(3) if a for b in range(a)]", "[(1, 0), (2, 0), (2, 1)]"),
        ("list(range(10)[::-4]), 'abc'[::-1], b'a\\xff'", r#"([9, 5, 1], "cba", b"a\xff")"#),
        ("(lambda a, b=2, *c, d, **e: (a, b, c, d, e))(1, d=4, f=5)", r#"(1, 2, (), 4, {"f": 5})"#),
    ] {
        assert_eq!(run(&format!("x = {expression}")), expected, "{expression}");
    }
}

#[test]
fn the_top_level_may_loop_and_rebind_a_builtin_to_its_own_result() {
    assert_eq!(run("len = len('abc')\nx = 0\nwhile len:\n  len -= 1\n  x += 2\n"), "6");
}

#[test]
fn a_closure_sees_later_assignments() {
    assert_eq!(run("def f():\n  n = 1\n  g = lambda: lambda: n\n  n = 2\n  return g()()\nx = f()"), "2");
}

#[test]
fn a_file_gives_the_same_result_however_it_was_saved() {
    let clean = "def f():\n    if True:\n        return '''a\nb'''\nx = f()\n";
    for saved in
        [format!("\u{feff}{clean}"), clean.replace('\n', "\r\n"), clean.replace("    ", "\t"), clean.trim().into()]
    {
        assert_eq!(run(&saved), r#""a\nb""#);
    }
    assert!(on_big_stack(|| run_here(b"\xff\xfex\0=\x001\0")).contains("saved as UTF-16"));
}

#[test]
fn an_error_shows_the_calls_and_the_line() {
    let expected = "Traceback (most recent call last):\n  main:2:7: in <toplevel>\n  lib:3:12: in broken\n    \
                    3 |   return 1 // 0\n      |            ^\nError: floored division by zero";
    assert_eq!(run("load('lib', 'broken')\nbroken()"), expected);
    assert_eq!(run("x = [1 2]"), "main:1:8: got int literal, want ',' or ']'\n    1 | x = [1 2]\n      |        ^");
}

#[test]
fn a_typo_gets_the_near_name() {
    fails("def unused():\n  return sortd([])", "main:2:10: undefined: sortd (did you mean sorted?)");
    fails("[].apend(1)", "(did you mean .append?)");
    fails("sorted([], revers=True)", "(did you mean reverse?)");
    fails("def f(port): pass\nf(prot=1)", "(did you mean port?)");
    fails("load('lib', 'prots')", "(did you mean ports?)");
}

#[test]
fn what_the_dialect_forbids_is_refused() {
    fails("load('lib', 'ports')\nports.append(1)", "cannot append to frozen list");
    fails("load('lib', 'deep')\ndeep[1][0][0][1] = 1", "cannot insert into frozen hash table");
    fails("if True:\n  load('lib', 'ports')", "load statement within a conditional");
    fails("load('lib', '_hidden')", "not exported");
    fails("x = [1]\nfor i in x:\n  x.append(i)", "during iteration");
    fails(r"'\d'", r"invalid escape sequence \d");
    fails("f'{1}'", "no f-strings");
    fails("'%5d' % 1", "unknown conversion");
    fails("[c for c in 'abc']", "string value is not iterable");
}

#[test]
fn limits_end_in_an_error_with_the_line() {
    fails("def f(n):\n  return f(n + 1)\nf(0)", "main:2:11: in f");
    fails(&format!("def f():\n  return {}f(){}\nf()", "[".repeat(1900), "]".repeat(1900)), "stack overflow");
    for (open, close) in [("(", ")"), ("[", "]"), ("-", ""), ("not ", ""), ("lambda: ", ""), ("", "+1"), ("", "[0]")] {
        fails(&format!("\nx = {}1{}", open.repeat(MAX_NESTING + 1), close.repeat(MAX_NESTING + 1)), "main:2:");
    }
    fails("x = []\nfor i in range(200000):\n  x = [(x, {1: x})]\nstr(x)", "nested too deeply");
    fails("list(range(1 << 60))", "sequence too long");
    assert_eq!(run("def f(n):\n  return n and 1 + f(n - 1)\nx = f(5000)"), "5000");
}

#[test]
fn an_endless_program_can_be_interrupted() {
    for endless in ["while True: pass", "[1 for i in range(1 << 60) if False]", "max(range(1 << 60), key=print)"] {
        fails(&format!("print()\n{endless}"), "interrupted");
    }
    let shared = "x, y = (), ()\nfor i in range(100):\n  x, y = (x, x), (y, y)\nprint()";
    for endless in ["x == y", "x < y", "x in [y]", "{x: 1}"] {
        fails(&format!("{shared}\n{endless}"), "interrupted");
    }
}

#[test]
fn no_arrangement_of_tokens_panics() {
    let tokens: Vec<_> =
        "x y ( ) [ ] { } , : = += * ** - . % if else for in not lambda def return \n \n\t 0 1 -1 0x 1e 2.5 '' \
                          'é%s{}' r'\\ ''' \\ # b'a' range len None é 9223372036854775807 \r"
            .split(' ')
            .collect();
    on_big_stack(|| {
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..30_000 {
            let program: Vec<_> = (0..random.usize(1..9)).map(|_| tokens[random.usize(..tokens.len())]).collect();
            let outcome = run_here(format!("x = 1; y = [x]; {}", program.join(" ")).as_bytes());
            accepted += usize::from(!outcome.contains("main:"));
        }
        assert!(accepted > 100, "only {accepted} programs ran");
    });
}

#[test]
fn no_arguments_make_a_builtin_panic() {
    let values = "None|0|-1|2|-(1<<63)|(1<<63)-1|1<<70|1.5|float('nan')|''|'é, %s{0}'|b'a'|[]|[2,'a']|(1,)|{'a':1}|set([1])|range(3)|len";
    let values: Vec<_> = values.split('|').collect();
    let functions =
        "abs all bytes chr dict enumerate float getattr hash int list max ord range reversed set sorted zip";
    let functions: Vec<_> = functions.split(' ').collect();
    on_big_stack(|| {
        let mut random = fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let [a, b, c, d] = [(); 4].map(|()| values[random.usize(..values.len())]);
            let args = [b, c, d][..random.usize(..4)].join(", ");
            let program = match random.u8(..4) {
                0 => format!("{}({args})", functions[random.usize(..functions.len())]),
                1 => format!("v = {a}\ngetattr(v, dir(v)[{} % len(dir(v))])({args})", random.u8(..)),
                2 => format!("({a})[{b}:{c}:{d}]"),
                _ => format!(
                    "({a}) {} ({b})",
                    ["+", "-", "*", "//", "%", "<<", ">>", "<", "in", "|"][random.usize(..10)]
                ),
            };
            let outcome = run_here(program.as_bytes());
            assert!(outcome == "None" || outcome.starts_with("Traceback"), "{program}: {outcome}");
        }
    });
}

#[test]
fn dicts_of_any_size_keep_their_order_and_sort_stably() {
    let mut random = fastrand::Rng::with_seed(3);
    for keys in 1..40 {
        let (mut program, mut model) = ("d = {}\n".to_owned(), Vec::<(u32, u32)>::new());
        for _ in 0..100 {
            let (key, value) = (random.u32(..keys), random.u32(..5));
            let at = model.iter().position(|(own, _)| *own == key);
            program += &match (random.u8(..5), at) {
                (0, Some(at)) => format!("d.pop({key}.0) == {} or fail()\n", model.remove(at).1),
                (1, _) => {
                    format!("old, d = d, dict(d)\nold.clear()\n({key} in d) == bool({}) or fail()\n", at.iter().len())
                }
                _ => {
                    match at {
                        Some(at) => model[at].1 = value,
                        None => model.push((key, value)),
                    }
                    format!("d[{key}] = {value}\n")
                }
            };
        }
        let mut sorted = model.clone();
        sorted.sort_by_key(|(_, value)| *value);
        program += "x = d.items(), sorted(d.items(), key=lambda item: item[1])";
        assert_eq!(run(&program), format!("{:?}", (model, sorted)), "{program}");
    }
}

#[test]
fn containers_of_any_depth_fit_the_stack() {
    for wrapped in ["(y,)", "[(y,)]", "({1: y}, 2)"] {
        assert_eq!(run(&format!("y = 1\nfor _ in range(500000): y = {wrapped}\nx = len(y) > 0")), "True");
    }
}
