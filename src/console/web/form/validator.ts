import { Validator, type Schema } from '@cfworker/json-schema';
import type { ValidatorType } from '@rjsf/utils';

// The server validates. The form only asks which branch of a union fits, and this validator needs no eval for that.
const validator: ValidatorType = {
  validateFormData: () => ({ errors: [], errorSchema: {} }),
  rawValidation: () => ({}),
  isValid(schema, data, { $defs, definitions }) {
    try {
      const whole = structuredClone({ $defs, definitions, ...schema }) as Schema;
      return new Validator(whole, '2020-12').validate(JSON.parse(JSON.stringify(data))).valid;
    } catch {
      return false;
    }
  },
};

export default validator;
