//! What `#[inputs]` and `#[outputs]` add to a graph: the lists of those fields, and `call`.

use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::codegen::Codegen;
use crate::{crate_path, key::key_type, listed_field::ListedField};

/// The items that stand beside the graph's implementation of `Graph`.
pub fn items(cx: &Codegen) -> TokenStream {
    let Codegen {
        graph,
        private,
        self_type,
        ..
    } = cx;
    let (generics, _, bounds) = cx.generics.split_for_impl();
    let inputs = graph.header.inputs.as_deref().unwrap_or_default();
    let outputs = graph.header.outputs.as_deref().unwrap_or_default();

    let mut fields: Vec<_> = inputs.iter().chain(outputs).collect();
    fields.sort_by_key(|field| field.name());
    fields.dedup_by_key(|field| field.name());
    let names = fields.iter().map(|field| name_type(field));
    let named = fields.iter().map(|field| {
        let name = name_type(field);
        let key = key_type(&field.name(), private);
        quote!(impl #private::FieldName for __field::#name { type Field = #key; })
    });
    let input_ports = inputs.iter().map(|field| port(cx, field));
    let output_ports = outputs.iter().map(|field| port(cx, field));
    // An output that a run is given need not be written, so a parent cannot count on a write.
    let is_given = |output: &ListedField| {
        let mut required = inputs.iter().filter(|input| !input.is_optional);
        required.any(|input| input.name() == output.name())
    };
    let written = outputs.iter().filter(|output| !is_given(output));
    let written_ports = written.map(|field| port(cx, field));
    let call = graph.header.lists_fields().then(|| call(cx));
    let module = graph.header.lists_fields().then(|| {
        quote! {
            #[allow(non_camel_case_types)]
            mod __field { #(pub enum #names {})* }
        }
    });
    quote! {
        #module
        #(#named)*

        #[allow(dead_code)]
        impl #generics #self_type #bounds {
            const __INPUTS: &'static [#private::Port] = &[#(#input_ports),*];
            const __OUTPUTS: &'static [#private::Port] = &[#(#output_ports),*];
            const __WRITTEN: &'static [#private::Port] = &[#(#written_ports),*];
            #call
        }
    }
}

/// The members of `Graph` that have the lists.
pub fn members(cx: &Codegen) -> TokenStream {
    let private = &cx.private;
    let inputs = list_type(cx, cx.graph.header.inputs.as_deref());
    let outputs = list_type(cx, cx.graph.header.outputs.as_deref());
    quote! {
        type InputList = #inputs;
        type OutputList = #outputs;
        const FLOW: #private::Flow = #private::Flow {
            reads: #private::Uses::Listed(Self::__INPUTS),
            writes: #private::Uses::Listed(Self::__WRITTEN),
        };
    }
}

/// The type that is named after the field, so that errors can name it.
fn name_type(listed: &ListedField) -> Ident {
    let mut name = listed.field.clone();
    name.set_span(Span::call_site());
    name
}

fn port(cx: &Codegen, listed: &ListedField) -> TokenStream {
    let field = &listed.field;
    let optional = listed.is_optional.then(|| quote!(.optional()));
    let state = &cx.state;
    let private = cx.private_at(field.span());
    let key = key_type(&listed.name(), &private);
    let variable = format_ident!("__state", span = field.span());
    quote_spanned! {field.span()=>
        #private::listed_field(|#variable: &#state| &#variable.#field)
            .port::<#key, _, _, _>() #optional
    }
}

fn list_type(cx: &Codegen, fields: Option<&[ListedField]>) -> TokenStream {
    let private = &cx.private;
    let Some(fields) = fields else {
        return quote!(#private::Unlisted);
    };
    if let Some(error) = &cx.graph.header.list_error {
        // rustc says no more about a type that holds an error, and reports identical errors once.
        return quote!([(); #error]);
    }
    let names = fields.iter().map(|field| {
        let name = name_type(field);
        if field.is_optional {
            quote!(#private::Maybe<__field::#name>)
        } else {
            quote!(__field::#name)
        }
    });
    let list = quote!(#private::Listed<(#(#names,)*)>);
    if !cx.generics.params.is_empty() {
        return list;
    }
    // If a name is misspelt, the list is an error, and so `call` and a parent add no more.
    let ports = fields.iter().map(|field| port(cx, field));
    quote!(<[(); { #(#ports;)* 0 }] as #private::IfCompiles<#list>>::Type)
}

fn call(cx: &Codegen) -> TokenStream {
    let runtime = crate_path::runtime();
    let header = &cx.graph.header;
    let visibility = &header.visibility;
    let takes = in_words(header.inputs.as_deref().unwrap_or_default());
    let gives = header
        .outputs
        .as_deref()
        .map_or("the final state".to_owned(), in_words);
    let doc =
        format!(" A run that takes {takes} and gives {gives}. Set its options, then await it.");
    quote! {
        #[doc = #doc]
        #visibility fn call<__Outputs, __Inputs, __Kind, __InputKind, __OutputKind>(
            &self,
            inputs: impl #runtime::CallInputs<Self, __Inputs, __Kind>,
        ) -> #runtime::WithOutputs<Self, __Outputs>
        where
            Self: #runtime::HasInputs<__Inputs, __InputKind>,
            Self: #runtime::HasOutputs<__Outputs, __OutputKind>,
        {
            #runtime::__private::call(self, inputs)
        }
    }
}

/// The fields as they are passed: one as it is, and none or several as a tuple.
pub fn in_words(fields: &[ListedField]) -> String {
    let written = |field: &ListedField| field.name() + if field.is_optional { "?" } else { "" };
    let names: Vec<_> = fields.iter().map(written).collect();
    match &names[..] {
        [only] => format!("`{only}`"),
        _ => format!("`({})`", names.join(", ")),
    }
}
