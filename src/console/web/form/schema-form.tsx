import Form, { getDefaultRegistry } from '@rjsf/core';
import type { FieldProps, IconButtonProps, WidgetProps } from '@rjsf/utils';
import { useMemo } from 'react';
import { isFields, type Fields } from '../../../protocol/wire.js';
import { Boundary } from '../parts/states.js';
import { JsonInput } from './json-input.js';
import validator from './validator.js';

const { TextWidget: OneLine } = getDefaultRegistry().widgets;

/** Any text may be a file or a program, whose line breaks an `input` would drop. Enter still sends the form. */
function TextWidget(props: WidgetProps) {
  const { id, schema, disabled, readonly, onChange } = props;
  if (![schema.type].flat().includes('string')) return OneLine && <OneLine {...props} />;
  const text = typeof props.value === 'string' ? props.value : '';
  return (
    <textarea
      id={id}
      className="growing"
      rows={Math.min(12, text.split('\n').length)}
      spellCheck={false}
      disabled={disabled}
      readOnly={readonly || 'const' in schema}
      value={text}
      onChange={({ target }) => onChange(target.value || undefined)}
      onKeyDown={(event) => {
        if (event.key !== 'Enter' || event.shiftKey || event.nativeEvent.isComposing) return;
        event.preventDefault();
        event.stopPropagation();
        event.currentTarget.form?.requestSubmit();
      }}
    />
  );
}

const button = (text: string, label: string) =>
  function Button({ id, onClick, disabled }: IconButtonProps) {
    return (
      <button
        type="button"
        id={id}
        className="small"
        aria-label={label}
        onClick={onClick}
        disabled={disabled}
      >
        {text}
      </button>
    );
  };

const PARTS = {
  templates: { ButtonTemplates: { AddButton: button('+ Add', 'Add'), RemoveButton: button('✕', 'Remove') } },
  widgets: { TextWidget },
  fields: {
    FallbackField: ({ fieldPathId, formData, onChange }: FieldProps<unknown>) => (
      <JsonInput
        id={fieldPathId.$id}
        rows={3}
        initial={formData}
        onChange={(value) => onChange(value, fieldPathId.path)}
      />
    ),
  },
  uiSchema: { 'ui:globalOptions': { orderable: false }, 'ui:submitButtonOptions': { norender: true } },
  experimental_defaultFormStateBehavior: { emptyObjectFields: 'populateRequiredDefaults' },
} as const;

interface Props {
  /** Starts the ids of the inputs. */
  name: string;
  schema: Fields;
  value: Fields;
  onChange: (value: Fields) => void;
}

/** The inputs for a JSON Schema. It goes inside a form of the caller's. */
export function SchemaForm({ name, schema, value, onChange }: Props) {
  const drawn = useMemo(() => ({ ...drawable(schema), title: '', description: '' }), [schema]);
  return (
    <Boundary hint="Send it as JSON instead.">
      <Form
        {...PARTS}
        tagName="div"
        idPrefix={name}
        validator={validator}
        schema={drawn}
        formData={value}
        onChange={({ formData }) => onChange((formData ?? {}) as Fields)}
      />
    </Boundary>
  );
}

/** The library draws nothing for the schema `{}`, which takes any value, and gives a union's branches only numbers. */
function drawable(schema: Fields): Fields {
  if (Object.keys(schema).length === 0) return { description: 'Any JSON value.' };
  const inner = (each: unknown) => (isFields(each) ? drawable(each) : each);
  const drawn = { ...schema };
  for (const key of ['properties', '$defs', 'definitions']) {
    const named = schema[key];
    if (isFields(named))
      drawn[key] = Object.fromEntries(Object.entries(named).map(([name, each]) => [name, inner(each)]));
  }
  for (const key of ['anyOf', 'oneOf']) {
    const branches: unknown = schema[key];
    if (Array.isArray(branches))
      drawn[key] = branches.map((each: unknown) => (isFields(each) ? titled(drawable(each)) : each));
  }
  if (schema.items) drawn.items = inner(schema.items);
  return drawn;
}

function titled(branch: Fields): Fields {
  const fields = isFields(branch.properties) ? Object.values(branch.properties).filter(isFields) : [];
  const tag = [branch, ...fields].find((each) => 'const' in each)?.const;
  const title = tag ?? (branch.type === 'object' ? undefined : branch.type);
  return typeof title === 'string' ? { title, ...branch } : branch;
}

/** An input that was left empty has no value. Where text or a list is required, that means "" or []. */
export function withBlanks(schema: Fields, value: Fields): Fields {
  const properties = (schema.properties ?? {}) as Record<string, Fields | undefined>;
  const filled = { ...value };
  for (const name of (schema.required ?? []) as string[]) {
    const { type, enum: choices } = properties[name] ?? {};
    if (filled[name] !== undefined || choices) continue;
    if (type === 'string') filled[name] = '';
    if (type === 'array') filled[name] = [];
    if (type === 'boolean') filled[name] = false;
  }
  return filled;
}

/** A published schema without the fields that the server adds to it. */
export function without(schema: Fields, ...names: string[]): Fields {
  const kept = Object.entries((schema.properties ?? {}) as Fields).filter(([name]) => !names.includes(name));
  const rest: Fields = {
    ...schema,
    ...(schema.properties !== undefined && { properties: Object.fromEntries(kept) }),
  };
  for (const key of ['anyOf', 'oneOf']) {
    if (Array.isArray(schema[key]))
      rest[key] = (schema[key] as Fields[]).map((each) => without(each, ...names));
  }
  return rest;
}
