/** CI sets `TEST_QUICK=1`, which shortens the few system tests that repeat one check many times. */
export const QUICK = process.env.TEST_QUICK === '1';
