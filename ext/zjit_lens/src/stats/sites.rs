//! `ZJIT::Lens::Site`.

use magnus::prelude::*;
use magnus::rb_sys::{AsRawValue, FromRawValue, protect};
use magnus::value::Lazy;
use magnus::{Error, IntoValue, RArray, RClass, RModule, RStruct, Ruby, Symbol, Value, method};
use zjit_lens_core::stats::{ByAddress, Site, reason};

static CLASS: Lazy<RClass> = Lazy::new(|ruby| {
    ruby.define_data(None, ("counter", "count", "label", "path", "line")).expect("the member names are valid")
});

pub fn init(ruby: &Ruby, lens: RModule) -> Result<(), Error> {
    let class = ruby.get_inner(&CLASS);
    class.define_method("reason", method!(site_reason, 0))?;
    lens.const_set("Site", class)
}

fn site_reason(site: RStruct) -> Result<Option<&'static str>, Error> {
    Ok(site.aref::<_, Option<Symbol>>(0)?.map(Symbol::name).transpose()?.and_then(|counter| reason(&counter)))
}

pub fn to_ruby(ruby: &Ruby, sites: &[Site]) -> Result<RArray, Error> {
    let class = ruby.get_inner(&CLASS);
    let array = ruby.ary_new_capa(sites.len());
    // Each text becomes one object, which this Array keeps alive and finds again after a compaction.
    let (objects, mut indexes) = (ruby.ary_new(), ByAddress::default());
    let mut object_for = |text, make: &dyn Fn(&str) -> Value| {
        let index = *indexes.entry(text, |_| objects.len());
        if index == objects.len() {
            objects.push(make(text))?;
        }
        objects.entry::<Value>(index as isize)
    };
    let string = |text: &str| {
        let string = ruby.str_new(text);
        string.freeze();
        string.as_value()
    };
    for site in sites {
        let nil = ruby.qnil().as_value();
        let counter = object_for(&site.counter, &|name| ruby.sym_new(name).as_value())?;
        let mut members = [counter, site.count.into_value_with(ruby), nil, nil, nil];
        if let Some(place) = &site.place {
            members[2] = object_for(&place.label, &string)?;
            members[3] = object_for(&place.path, &string)?;
            members[4] = place.line.into_value_with(ruby);
        }
        // `Data.new` would build a Hash of keywords for each site.
        // SAFETY: the class is a Data class with these five members, and `protect` catches a failure to allocate.
        let object = unsafe {
            Value::from_raw(protect(|| {
                let object = rb_sys::rb_struct_alloc_noinit(class.as_raw());
                for (index, member) in (0..).zip(members) {
                    rb_sys::rb_struct_aset(object, i32::into_value_with(index, ruby).as_raw(), member.as_raw());
                }
                rb_sys::rb_obj_freeze(object)
            })?)
        };
        array.push(object)?;
    }
    Ok(array)
}
