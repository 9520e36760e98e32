//! Takes out of a label what differs from run to run, so that profiles merge and diff.

/// Drops the address of an anonymous class, and the numbers that Rails and Tilt put in a template's method name.
pub fn stable(label: &str) -> String {
    let mut pieces = label.split(":0x");
    let mut name = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let rest = piece.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        if piece.len() - rest.len() >= 8 {
            name.push_str(rest);
        } else {
            name.extend([":0x", piece]);
        }
    }
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
    let numbers = &name[stem.len()..];
    // Rails: `_app_views_a_html_erb__` + a hash, its sign written as `_`, + `_` + an object id.
    let hashed =
        numbers.starts_with("__") && numbers.trim_start_matches('_').split_once('_').is_some_and(is_hash_and_id);
    if hashed || stem.ends_with("__tilt") {
        name.truncate(stem.len());
    }
    name
}

fn is_hash_and_id((hash, id): (&str, &str)) -> bool {
    hash.len() >= 10 && !id.is_empty()
}

#[cfg(test)]
mod tests {
    use super::stable;

    #[test]
    fn drops_what_differs_between_runs() {
        assert_eq!(stable("#<Class:0x00007f3a1c0d8e40>#call"), "#<Class>#call");
        assert_eq!(stable("#<Module:0x00007f3a1c0d8e40>::A.b"), "#<Module>::A.b");
        assert_eq!(
            stable("block in _app_views_a_html_erb__2318004871726512345_9120"),
            "block in _app_views_a_html_erb"
        );
        assert_eq!(stable("_app_views_a_html_erb___2318004871726512345_9120"), "_app_views_a_html_erb");
        assert_eq!(stable("Tilt::CompiledTemplates#__tilt_1240"), "Tilt::CompiledTemplates#__tilt");
    }

    #[test]
    fn keeps_names_that_people_chose() {
        for label in ["Digest#sha256", "A#step__1_2", "A#_reduce_12", "A#__send__", "A#x:0x1f", ""] {
            assert_eq!(stable(label), label);
        }
    }
}
